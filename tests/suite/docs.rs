//! The manual stays true to the product: its commands, example configs, links and map.

use std::fs;
use std::path::{Path, PathBuf};

use gemini_shadow::config::{Config, Variables};
use regex::Regex;

use crate::support::Home;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let top = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name));
    let all = files_under(&Path::new(ROOT).join("docs")).into_iter().chain(top);
    let pages = all.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}

#[test]
fn every_command_and_flag_that_the_manual_shows_exists() {
    let (home, manual) = (Home::new(), pages().into_iter().map(|(_, text)| text).collect::<String>());
    let mut lines = found(r"(?m)(?:^|`)(gemini-(?:shadow|agent) [a-z-][^`|\n]*)", &manual.replace("\\\n", ""));
    lines.sort();
    lines.dedup();
    assert!(lines.len() > 25, "{lines:?}");
    for line in lines {
        let words = shlex::split(line.replace(" ID", " 1").trim_end_matches('\\')).unwrap();
        // Whatever stands before `--help` is checked, and nothing is done.
        let output = home.command(&words[0]).args(&words[1..]).arg("--help").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
    }
}

#[test]
fn the_example_configs_are_valid_and_every_key_is_named() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let mut examples = found(r"(?s)```json\n(.*?)```", &manual);
    examples.retain(|json| !json.contains("\"payload\""));
    assert!(examples.len() >= 3);
    for json in examples {
        assert_eq!(Config::parse(&json, &Variables::default()).unwrap().unknown_keys, [""; 0], "{json}");
    }
    let squeezed = manual.to_lowercase().replace('_', "");
    for key in Config::keys() {
        assert!(squeezed.contains(&format!("{}`", key.rsplit('.').next().unwrap())), "{key}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &String| heading.to_lowercase().replace([',', '`'], "").replace(' ', "-");
    for (page, text) in pages() {
        for link in found(r"\]\(([^):]+)\)", &text) {
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = fs::read_to_string(target).unwrap_or_else(|_| panic!("{link} in {page:?}"));
            let anchors: Vec<String> = found(r"(?m)^#+ (.*)", &target).iter().map(anchor).collect();
            assert!(wanted.is_empty() || anchors.iter().any(|anchor| anchor == wanted), "{link} in {page:?}");
        }
    }
}

#[test]
fn imports_follow_the_order_of_the_architecture_note() {
    let table = include_str!("../../docs/architecture.md").split_once("## Modules").unwrap().1;
    let order = found(r"`(\w+)`", &found(r"(?m)^\| (`[^|]*)", table).concat());
    let source = Path::new(ROOT).join("src");
    for file in files_under(&source).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let module = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap().replace(".rs", "");
        let place = order.iter().position(|name| *name == module).unwrap_or_else(|| panic!("{module} is not listed"));
        let imports = found(r"crate::(\w+|\{[^}]*)", &fs::read_to_string(&file).unwrap()).join(" ");
        let upward = found(r"(\w+)", &imports).into_iter().find(|name| order[..place].contains(name));
        assert_eq!(upward, None, "{file:?}");
    }
}
