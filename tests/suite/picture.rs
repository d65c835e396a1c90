//! The README's picture, drawn from a real session. `DRAW_PICTURE=1 tests/run.sh picture` writes it anew.

use std::fmt::Write;

use gemini_shadow::text::html::escape;

use crate::scene::{Scene, assert_has};
use crate::support::{Message, shell};

const LINE: usize = 19;
const STYLE: &str = "text{font:13px Menlo,Consolas,'DejaVu Sans Mono',monospace;white-space:pre;fill:#e6edf3}\
    .key,.label{text-anchor:middle}.label{fill:#8b949e}";

#[test]
fn the_picture_shows_one_request_at_the_desk_and_on_the_phone() {
    let scene = Scene::installed();
    let desk = scene.home.gemini_through("gemini-relay", &[]);
    desk.resize(30, 56);
    scene.home.model.script([shell("cargo test --workspace")]);
    desk.submit("make sure the tests still pass");
    let card = scene.next_card("cargo test --workspace");
    desk.wait_dialog();
    let screen = desk.text();
    let picture =
        draw(&screen[screen.rfind(" > make sure").unwrap()..], &card).replace(scene.home.path.to_str().unwrap(), "~");
    for part in ["Allow once", "Run a command?", "Always Allow"] {
        assert_has(&picture, part);
    }
    if std::env::var_os("DRAW_PICTURE").is_some() {
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/approval.svg"), picture).unwrap();
    }
}

fn draw(screen: &str, card: &Message) -> String {
    let mut shapes = String::new();
    for (row, line) in screen.trim_end().lines().enumerate() {
        // Each character has its own place, so that the frame lines up in any font.
        let places: Vec<String> = (0..line.chars().count()).map(|column| (24 + column * 8).to_string()).collect();
        let _ = write!(shapes, r#"<text x="{}" y="{}">{}</text>"#, places.join(" "), 70 + row * LINE, escape(line));
    }
    let mut y = 70;
    for line in card.text.lines().filter(|line| !line.is_empty()) {
        let _ = write!(shapes, r#"<text x="522" y="{y}">{}</text>"#, escape(line));
        y += LINE;
    }
    for row in card.markup["inline_keyboard"].as_array().unwrap() {
        let row = row.as_array().unwrap();
        for (index, button) in row.iter().enumerate() {
            let (width, label) = (400 / row.len(), escape(button["text"].as_str().unwrap()));
            let fill = match button["style"].as_str() {
                Some("success") => "#238636",
                Some("danger") => "#b62324",
                _ => "#30465c",
            };
            let (left, middle) = (518 + index * width, 516 + index * width + width / 2);
            let _ =
                write!(shapes, r#"<rect x="{left}" y="{y}" width="{}" height="30" rx="6" fill="{fill}"/>"#, width - 4);
            let _ = write!(shapes, r#"<text class="key" x="{middle}" y="{}">{label}</text>"#, y + 20);
        }
        y += 34;
    }
    let height = y.max(70 + screen.trim_end().lines().count() * LINE) + 12;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 932 {height}" xml:space="preserve"><style>{STYLE}</style>
<rect width="488" height="{height}" rx="10" fill="#0d1117"/><rect x="500" width="432" height="{height}" rx="10" fill="#17212b"/>
<text class="label" x="244" y="28">at the desk</text><text class="label" x="716" y="28">on the phone</text>
{shapes}
</svg>
"##
    )
}
