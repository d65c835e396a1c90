//! Gemini CLI itself, and its settings.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Report;
use crate::config::{self, Install};
use crate::files;
use crate::gemini::{env_file, stamp};
use crate::paths::Paths;

/// The oldest Gemini CLI that the test suite has run against.
const OLDEST_VERSION: [u32; 2] = [0, 72];
const SANDBOX: &str = "GEMINI_SANDBOX";
const UPGRADE: &str = "run `npm install -g @google/gemini-cli`";

pub(super) fn check(report: &mut Report, paths: &Paths) -> Result<()> {
    report.check("Gemini CLI", check_version(paths))?;
    let project = std::env::current_dir().ok().map(|dir| dir.join(".gemini")).filter(|dir| *dir != paths.gemini());
    let own = std::iter::once(paths.gemini()).chain(project).map(|dir| dir.join("settings.json"));
    for file in own.chain([system_settings()]) {
        if file.exists() {
            let result = config::read_object(&file)
                .and_then(|settings| check_settings(&settings).with_context(|| file.display().to_string()));
            report
                .check("Gemini's settings", result.map(|()| format!("nothing in {} is in our way", file.display())))?;
        }
    }
    for result in [check_environment(paths), check_enabled(paths)] {
        if let Err(fault) = result {
            report.check("Gemini's settings", Err(fault))?;
        }
    }
    report.check("Gemini's policies", check_policies(paths))
}

/// An administrator's settings, which outrank the user's.
fn system_settings() -> PathBuf {
    let usual = match std::env::consts::OS {
        "macos" => "/Library/Application Support/GeminiCli/settings.json",
        "windows" => r"C:\ProgramData\gemini-cli\settings.json",
        _ => "/etc/gemini-cli/settings.json",
    };
    std::env::var_os("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(usual.into()).into()
}

fn check_version(paths: &Paths) -> Result<String> {
    let recorded = Install::load(paths)?.gemini.filter(|gemini| gemini.exists());
    let gemini =
        which::which("gemini").ok().or(recorded).with_context(|| format!("it is not on your PATH; {UPGRADE}"))?;
    let mut command = Command::new(&gemini);
    config::secret_variables(paths).iter().for_each(|name| _ = command.env_remove(name));
    let output = command.arg("--version").stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {}; {UPGRADE}", gemini.display()))?;
    let version = String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().trim().to_owned();
    let numbers: Vec<u32> = version.split('.').take(2).map_while(|part| part.parse().ok()).collect();
    ensure!(numbers.len() == 2, "{} gives no version; check that Node.js works, or {UPGRADE}", gemini.display());
    let [major, minor] = OLDEST_VERSION;
    ensure!(numbers[..] >= OLDEST_VERSION[..], "version {version} is too old, as {major}.{minor} is needed; {UPGRADE}");
    Ok(format!("version {version}"))
}

fn check_settings(settings: &Value) -> Result<()> {
    let lists = |pointer: &str, wanted: &dyn Fn(&str) -> bool| {
        settings.pointer(pointer).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).any(wanted)
    };
    let is_ours = |name: &str| name.contains("gemini-shadow");
    let hooks = settings["hooks"].to_string();
    let sandbox = &settings["tools"]["sandbox"];
    let faults = [
        (settings["hooksConfig"]["enabled"] == false, "hooks are disabled; remove `hooksConfig.enabled`"),
        (
            lists("/hooksConfig/disabled", &is_ours),
            "our hooks are disabled; run `/hooks enable gemini-shadow` in Gemini",
        ),
        (lists("/extensions/disabled", &is_ours), "the extension is disabled; remove it from `extensions.disabled`"),
        (
            hooks.contains("scuttlebot-") || hooks.contains("scripts/hooks/") && hooks.contains("shadow"),
            "an old hook set is still installed; run `gemini-shadow migrate`",
        ),
        (
            lists("/tools/allowed", &|tool| tool == "*" || stamp::fits(tool)),
            "`tools.allowed` is a blanket allow, which runs calls unasked when our side is off; remove the entry",
        ),
        (
            settings["policyPaths"].as_array().is_some_and(|paths| !paths.is_empty())
                && !lists("/policyPaths", &|path| Path::new(path).ends_with(".gemini/policies")),
            "`policyPaths` hides the stamp policy; add \"~/.gemini/policies\" to it",
        ),
        (
            *sandbox == true || sandbox.is_string() || sandbox["enabled"] == true,
            "`tools.sandbox` runs hooks where the daemon's socket is hidden; turn the sandbox off",
        ),
    ];
    let faults: Vec<&str> = faults.iter().filter(|(found, _)| *found).map(|(_, fault)| *fault).collect();
    ensure!(faults.is_empty(), faults.join("; "));
    Ok(())
}

fn check_environment(paths: &Paths) -> Result<()> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let sandbox =
        variable(SANDBOX).map(|value| (value, "your shell".to_owned())).or_else(|| sandbox_in_env_file(paths));
    if let Some((_, place)) = sandbox.filter(|(value, _)| !["", "0", "false"].contains(&value.to_lowercase().trim())) {
        bail!("{SANDBOX} runs hooks in a sandbox that hides the daemon's socket; unset it in {place}");
    }
    if variable("GEMINI_CLI_HOME").is_some_and(|home| Path::new(&home) != paths.home()) {
        bail!("GEMINI_CLI_HOME makes Gemini look for extensions outside your home folder; unset it");
    }
    Ok(())
}

/// The value and the file. Gemini reads only the nearest env file.
fn sandbox_in_env_file(paths: &Paths) -> Option<(String, String)> {
    let here = std::env::current_dir().ok()?;
    let file = env_file::places(&here, paths.home()).find(|file| file.is_file())?;
    Some((env_file::value(&file, SANDBOX)?, file.display().to_string()))
}

/// Gemini keeps, for each extension, folder patterns of which the last match counts; `!` disables.
fn check_enabled(paths: &Paths) -> Result<()> {
    let file = paths.gemini().join("extensions").join("extension-enablement.json");
    let enablement = config::read_object(&file)?;
    let patterns = enablement["gemini-shadow"]["overrides"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let here = std::env::current_dir().unwrap_or_else(|_| paths.home().to_owned());
    let covers = |pattern: &&str| {
        let folder = pattern.trim_start_matches('!');
        // Gemini writes a slash before a drive letter too.
        let folder = folder.strip_prefix('/').filter(|rest| Path::new(rest).is_absolute()).unwrap_or(folder);
        folder.strip_suffix('*').map_or(here == Path::new(folder), |parent| here.starts_with(parent))
    };
    if patterns.into_iter().rfind(covers).is_some_and(|pattern| pattern.starts_with('!')) {
        bail!("the extension is disabled here; run `gemini extensions enable gemini-shadow`");
    }
    Ok(())
}

fn check_policies(paths: &Paths) -> Result<String> {
    let files = paths.gemini().join("policies").read_dir().into_iter().flatten().flatten().map(|file| file.path());
    let is_policy =
        |file: &PathBuf| file.extension().is_some_and(|ending| ending == "toml") && *file != paths.stamp_policy();
    for file in files.filter(is_policy) {
        let policy: Value = toml::from_str(&files::read_text(&file)?.unwrap_or_default())
            .map_err(|error| anyhow::anyhow!("{} is not valid TOML ({}); fix it", file.display(), error.message()))?;
        if policy["rule"].as_array().into_iter().flatten().any(is_blanket_allow) {
            bail!(
                "{} has a blanket allow rule, which runs calls unasked when our side is off; remove it",
                file.display()
            );
        }
    }
    Ok("no blanket allow".into())
}

fn is_blanket_allow(rule: &Value) -> bool {
    let tools = rule["toolName"].as_array().map_or(std::slice::from_ref(&rule["toolName"]), Vec::as_slice);
    let narrows = |key: &&str| !rule[*key].is_null() && rule[*key] != ".*";
    rule["decision"] == "allow"
        && !["argsPattern", "commandPrefix", "commandRegex", "mcpName"].iter().any(narrows)
        && tools.iter().any(|tool| tool.as_str().is_none_or(|tool| tool == "*" || stamp::fits(tool)))
}
