//! The command line on a full store, and rendering and rule checks on large inputs.

use std::hint::black_box;

use gemini_shadow::policy::{self, Action, Project};
use gemini_shadow::text::{self, Block, html};
use serde_json::json;

use crate::scene::Scene;
use crate::support::FakeTelegram;
use crate::timing::{self, case, interleave, report, time};

pub fn all() {
    let phone = FakeTelegram::start();
    let scene = &Scene::new(json!({ "telegram": phone.config() }));
    crate::hooks::fill_store(scene);
    let lines = [
        "--version",
        "status",
        "pending",
        "away",
        "log",
        "log --json",
        "rules list",
        "rules check cargo task77",
        "setup --yes",
    ];
    let cases = lines.map(|line| {
        case(line, move || {
            timing::process(scene.home.command("gemini-shadow").args(line.split(' ')), "/dev/null".as_ref(), "")
        })
    });
    report("Commands, with 10,000 rules and 1,000,000 audit rows", &interleave(20, cases.into()));

    let code = |lines: usize, seed: usize| -> String {
        (0..lines)
            .map(|n| {
                format!("    let value_{n} = compute(token, {}); // <step>\n", n * (1 + usize::from(n % 50 == seed)))
            })
            .collect()
    };
    let project = &Project::containing(&scene.home.project, &scene.home.path, &[]);
    let mut cases = Vec::new();
    for lines in [2_000, 20_000] {
        let (old, new) = (code(lines, 0), code(lines, 7));
        let render = move || text::visible(&text::redact(&text::unified_diff(&old, &new)));
        cases.push(case(&format!("diff of {lines} lines, redacted and made visible"), move || {
            time(|| _ = black_box(render()))
        }));
        let reply =
            [Block::Markdown("## Step\n\n- **bold** and `code`, [a link](https://example.org)\n".repeat(lines / 3))];
        cases.push(case(&format!("Markdown of {lines} lines"), move || {
            time(|| _ = black_box(html::pieces(&reply, 4000)))
        }));
        let action =
            Action::Shell { line: vec!["cargo test 'a b'"; lines / 40].join(" && "), dir: project.root.clone() };
        let check = move || policy::covering(&action, project, |grant| grant.is_wide().then_some(())).is_ok();
        cases.push(case(&format!("rule check of {} chained commands", lines / 40), move || {
            time(|| _ = black_box(check()))
        }));
    }
    report("Rendering and rules", &interleave(20, cases));
}
