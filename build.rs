//! Numbers each build, lists the hook executables, and links those statically on glibc.
//!
//! `-C target-feature=+crt-static` would do the linking, but `cargo install` cannot be given it, and it would also
//! take the system's name resolver away from the daemon.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

/// The libraries that rustc asks for, each with the archive that serves in its place.
const ARCHIVES: [(&str, &str); 3] = [("c", "libc.a"), ("m", "libm.a"), ("gcc_s", "libgcc_eh.a")];

fn main() {
    println!("cargo:rerun-if-changed=src");
    println!("cargo:rerun-if-env-changed=SOURCE_DATE_EPOCH");
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().to_string();
    println!("cargo:rustc-env=GEMINI_SHADOW_BUILD={}", env::var("SOURCE_DATE_EPOCH").unwrap_or_else(|_| now()));

    println!("cargo:rustc-env=GEMINI_SHADOW_HOOKS={}", Vec::from_iter(hooks()).join(" "));

    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    let already_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !already_static {
        link_hooks_statically();
    }
}

fn link_hooks_statically() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let Some(archives) = ARCHIVES.iter().map(|(_, archive)| locate(archive)).collect::<Option<Vec<_>>>() else {
        println!("cargo:warning=hooks will start more slowly: install glibc's static libraries and build again");
        return;
    };
    // Linker scripts under the shared libraries' names, in a folder that is searched first.
    let group: Vec<String> = archives.iter().map(|archive| format!("\"{}\"", archive.display())).collect();
    for (library, _) in ARCHIVES {
        std::fs::write(folder.join(format!("lib{library}.so")), format!("GROUP({} -lgcc)\n", group.join(" ")))
            .expect("OUT_DIR is writable");
    }
    for hook in hooks() {
        // A hook exits on a panic and never unwinds, so it needs no index for that.
        for argument in [&format!("-L{}", folder.display()), "-no-pie", "-static", "-Wl,--no-eh-frame-hdr"] {
            println!("cargo:rustc-link-arg-bin={hook}={argument}");
        }
    }
}

fn hooks() -> BTreeSet<String> {
    let sources = std::fs::read_dir("src/bin").expect("the package has executables").flatten();
    let names = sources.filter_map(|source| Some(source.file_name().to_str()?.strip_suffix(".rs")?.to_owned()));
    names.filter(|name| name.starts_with("gemini-shadow-")).collect()
}

fn locate(archive: &str) -> Option<PathBuf> {
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let output = Command::new(linker).arg(format!("-print-file-name={archive}")).output().ok()?;
    let path = Path::new(std::str::from_utf8(&output.stdout).ok()?.trim());
    path.is_absolute().then(|| path.to_owned())
}
