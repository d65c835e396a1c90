<#
.SYNOPSIS
Installs Gemini Shadow from a checkout, which it builds, or from a release archive.
.PARAMETER Prefix
The executables go in its bin folder. The default is ~\.local.
.PARAMETER NoSetup
Do not run `gemini-shadow setup` afterwards.
.PARAMETER Yes
Let setup ask nothing, which is the default when there is no terminal.
#>
[CmdletBinding(PositionalBinding = $false)]
param([string]$Prefix = (Join-Path $HOME '.local'), [switch]$NoSetup, [switch]$Yes)

Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'

$root = Split-Path -Parent $PSScriptRoot
$built = Join-Path $root 'bin'
if (-not (Test-Path -LiteralPath (Join-Path $built 'gemini-shadow.exe'))) {
    if (-not (Get-Command cargo -ErrorAction Ignore)) {
        throw 'building needs Rust; get it from https://rustup.rs, or use a release archive'
    }
    $target = if ($env:CARGO_TARGET_DIR) { $env:CARGO_TARGET_DIR } else { Join-Path $root 'target' }
    cargo build --release --locked --manifest-path (Join-Path $root 'Cargo.toml') --target-dir $target
    if ($LASTEXITCODE) { exit $LASTEXITCODE }
    $built = Join-Path $target 'release'
}

$bin = Join-Path $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Prefix) 'bin'
$null = [IO.Directory]::CreateDirectory($bin)
# The daemon first, so that a new hook never starts an old one.
$names = 'shadow', 'shadow-session-start', 'shadow-session-end', 'shadow-before-agent', 'shadow-after-agent',
    'shadow-before-tool', 'shadow-after-tool', 'shadow-notification', 'relay', 'agent'
foreach ($name in $names) {
    $path = Join-Path $bin "gemini-$name.exe"
    [IO.File]::Copy((Convert-Path -LiteralPath (Join-Path $built "gemini-$name.exe")), "$path.new", $true)
    # A running executable can be renamed, but neither overwritten nor deleted.
    if (Test-Path -LiteralPath $path) { [IO.File]::Move($path, "$path.$([guid]::NewGuid()).old") }
    [IO.File]::Move("$path.new", $path)
}
# What still runs stays until the next time.
foreach ($old in [IO.Directory]::GetFiles($bin, 'gemini-*.exe.*.old')) {
    try { [IO.File]::Delete($old) } catch { Write-Verbose "$old is still in use" }
}
"Installed the executables in $bin."

if (-not $NoSetup) {
    $options = @(if ($Yes -or [Console]::IsInputRedirected) { '--yes' })
    & (Join-Path $bin 'gemini-shadow.exe') setup @options
    if ($LASTEXITCODE) { exit $LASTEXITCODE }
}
if ($bin -notin "$env:PATH".Split([IO.Path]::PathSeparator).TrimEnd('\')) {
    'That folder is not on your PATH. Add it to Path in: rundll32 sysdm.cpl,EditEnvironmentVariables'
}
