//! The Windows build under wine, and the PowerShell parts in PowerShell. `tests/wine.sh` runs these.
#![cfg(unix)]

#[path = "../suite/support/mod.rs"]
pub mod support;

mod executables;
mod powershell;
mod windows;

/// A path that the script provides.
fn provided(variable: &str) -> std::path::PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run tests/wine.sh")).into()
}
