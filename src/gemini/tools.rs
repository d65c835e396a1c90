//! What Gemini CLI does with each of its tools when left alone.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

pub const SHELL: &str = "run_shell_command";
pub const WRITE_FILE: &str = "write_file";
pub const REPLACE: &str = "replace";
pub const WEB_FETCH: &str = "web_fetch";
pub const EXIT_PLAN_MODE: &str = "exit_plan_mode";
pub const ASK_USER: &str = "ask_user";

/// These read, search, or change only Gemini's own notes. A subagent's calls come to the hook one by one.
const UNASKED: [&str; 21] = [
    "read_file",
    "read_many_files",
    "glob",
    "grep_search",
    "list_directory",
    "google_web_search",
    "get_internal_docs",
    "read_mcp_resource",
    "list_mcp_resources",
    "invoke_agent",
    "codebase_investigator",
    "cli_help",
    "complete_task",
    "update_topic",
    "write_todos",
    "tracker_create_task",
    "tracker_update_task",
    "tracker_get_task",
    "tracker_list_tasks",
    "tracker_add_dependency",
    "tracker_visualize",
];

const BUILD_FILES: &str = "BUILD WORKSPACE .bazelrc .blazerc Makefile makefile GNUmakefile CMakeLists.txt package.json \
    package-lock.json pnpm-lock.yaml yarn.lock bun.lockb setup.py setup.cfg pyproject.toml go.mod go.sum Cargo.toml \
    Cargo.lock pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts Dockerfile Containerfile";
const BUILD_FILE_EXTENSIONS: [&str; 5] = ["bzl", "bazel", "bzlmod", "mk", "cmake"];
const BUILD_PROGRAMS: &str = "blaze bazel build_cleaner make cmake ninja npm npx yarn pnpm bun cargo mvn gradle gradlew pytest python python3 go";

/// An MCP server may give its tool any name, so none of those counts.
pub fn is_unasked(tool: &str, from_mcp: bool) -> bool {
    !from_mcp && UNASKED.contains(&tool)
}

/// For a hook that cannot reach the daemon.
pub fn names_unasked_tool(payload: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Named {
        tool_name: String,
        mcp_context: Option<IgnoredAny>,
    }
    serde_json::from_slice(payload).is_ok_and(|call: Named| is_unasked(&call.tool_name, call.mcp_context.is_some()))
}

pub fn is_build_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default();
    BUILD_FILES.split(' ').any(|known| known == name)
        || name.starts_with("Dockerfile.")
        || name.starts_with("Containerfile.")
        || BUILD_FILE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub fn is_build_command(line: &str) -> bool {
    let programs = crate::policy::shell::programs(line);
    programs.iter().any(|program| BUILD_PROGRAMS.split(' ').any(|known| known.eq_ignore_ascii_case(program)))
}
