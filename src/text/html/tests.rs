use proptest::prelude::*;

use super::*;
use crate::text::mixture;

/// Checks a piece against Telegram's rules, and that its two forms say the same.
fn check(piece: &Piece, limit: usize) {
    let mut parts = piece.html.split('<');
    let mut text = parts.next().unwrap().to_owned();
    let (mut open, mut entities) = (Vec::new(), 0);
    for part in parts {
        let (tag, after) = part.split_once('>').unwrap();
        let name = tag.split(' ').next().unwrap();
        if let Some(name) = name.strip_prefix('/') {
            assert_eq!(open.pop(), Some(name));
        } else {
            match name {
                "pre" | "blockquote" => assert!(open.is_empty()),
                "code" => assert!(matches!(open[..], [] | ["pre"] | ["blockquote"])),
                "b" | "i" | "s" | "a" => assert!(![name, "code", "pre"].iter().any(|name| open.contains(name))),
                _ => panic!("unknown tag {name}"),
            }
            entities += usize::from(open != ["pre"]);
            open.push(name);
        }
        text += after;
    }
    assert!(open.is_empty() && entities <= 90 && piece.html.len() < 32768);
    assert_eq!(text, escape(&piece.plain));
    assert!(!piece.plain.trim().is_empty() && piece.plain.encode_utf16().count() <= limit);
}

fn shown(blocks: &[Block], limit: usize) -> Vec<String> {
    pieces(blocks, limit).into_iter().inspect(|piece| check(piece, limit)).map(|piece| piece.plain).collect()
}

#[test]
fn each_block_has_its_own_line_and_style() {
    let blocks = [
        Block::Title("A & B".into()),
        Block::Text("Send /help".into()),
        Block::Field { label: "In".into(), value: "<x>".into() },
        Block::Code { language: "sh", text: "ls\n".into() },
        Block::Quote("tap /stop".into()),
    ];
    let html = "<b>A &amp; B</b>\nSend /help\nIn: <code>&lt;x&gt;</code>\n<pre><code class=\"language-sh\">ls</code></pre>\n\
                <blockquote expandable>tap <code>/stop</code></blockquote>";
    assert_eq!(pieces(&blocks, 4000)[0].html, html);
}

#[test]
fn markdown_uses_only_what_telegram_shows() {
    for (markdown, html) in [
        ("# T\n*a* ~~b~~ **c `d`**", "<b>T</b>\n\n<i>a</i> <s>b</s> <b>c </b><code>d</code>"),
        ("3. a\n   - [x] b\n4. c\n\nd", "3. a\n  • ☑ b\n4. c\n\nd"),
        ("- a\n\n  b\n- c", "• a\n  b\n• c"),
        ("> a\n> > b\n\nc", "<blockquote>a\n\nb</blockquote>\n\nc"),
        ("|a|b|\n|-|-|\n|日本|c|", "<pre>a    | b\n---- | -\n日本 | c</pre>"),
        ("<b>x &#x202E;&#27;y", "&lt;b&gt;x y"),
        ("[bank](https://e.test/?a&b)", "bank (<a href=\"https://e.test/?a&amp;b\">https://e.test/?a&amp;b</a>)"),
        ("<https://e.test/a>", "https://e.test/a"),
        ("[x](tg://user) ![y](https://e.test)", "x (<code>tg://user</code>) y (<code>https://e.test</code>)"),
        ("```\"><b>\nx\n```", "<pre>x</pre>"),
        ("/stop (/**new**) and/or &#47;go", "<code>/stop</code> (<code>/new</code>) and/or <code>/go</code>"),
    ] {
        assert_eq!(pieces(&[Block::Markdown(markdown.into())], 4000)[0].html, html);
    }
}

#[test]
fn cuts_prefer_blocks_then_lines_then_words() {
    let text = |text: &str| Block::Text(text.into());
    assert_eq!(shown(&[text("aaaa"), text("b\nc\ndddd")], 10), ["aaaa", "b\nc\ndddd"]);
    assert_eq!(shown(&[text("aaaa\nb c dddd")], 10), ["aaaa", "b c dddd"]);
    assert_eq!(shown(&[text("aaaa bbbbbbb")], 10), ["aaaa ", "bbbbbbb"]);
    assert_eq!(shown(&[Block::Quote("aaaaaaaaaa/stop".into())], 10), ["aaaaaaaaa", "a/stop"]);
}

#[test]
fn a_huge_command_arrives_whole() {
    for (text, limit) in [("<&>😀\"".repeat(1_250_000), 4000), ("\"".repeat(20_000), usize::MAX)] {
        assert!(shown(&[Block::Code { language: "sh", text: text.clone() }], limit).concat() == text);
    }
}

#[test]
fn deep_nesting_and_many_styles_lose_nothing() {
    for (markdown, count) in [("> - ".repeat(20_000) + "x", 1), ("**x** `x` ".repeat(5000), 10_000)] {
        assert_eq!(shown(&[Block::Markdown(markdown)], 4000).concat().matches('x').count(), count);
    }
}

const PARTS: &[&str] = &[
    "word",
    " ",
    "\n",
    "\n\n",
    "😀",
    "é",
    "<&\">",
    "**",
    "*",
    "~~",
    "`",
    "\n```rs\n",
    "\n> ",
    "\n- ",
    "\n  1. ",
    "\n# ",
    "/go",
    "[",
    "![",
    "](https://e.test)",
    "\n|a|b|\n|-|-|\n",
    "|",
    "<div>",
    "[ ] ",
];

proptest! {
    #![proptest_config(crate::seeded(256))]
    #[test]
    fn pieces_are_valid_and_lose_nothing(texts in prop::array::uniform4(mixture(PARTS, 60)), limit in 2..200usize) {
        let [markdown, text, quote, value] = texts;
        let ink = |text: String| text.replace([' ', '\n'], "");
        let reply = Block::Markdown(markdown);
        let whole = format!("{}{text}{quote}L:{value}", shown(std::slice::from_ref(&reply), 100_000).concat());
        let field = Block::Field { label: "L".into(), value };
        let blocks = [reply, Block::Code { language: "sh", text }, Block::Quote(quote), field];
        prop_assert_eq!(ink(shown(&blocks, limit).concat()), ink(whole));
    }
}
