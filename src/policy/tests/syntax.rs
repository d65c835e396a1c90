//! The parser on its own.

use proptest::prelude::*;

use super::*;

#[test]
fn programs_are_found_at_any_depth() {
    let line = "A=1 /bin/ls $(\"cat\" é) | wc > x; for a in b; do ./'r'm `id`; done";
    assert_eq!(shell::programs(line), ["ls", "cat", "wc", "rm", "id"]);
    assert_eq!(shell::programs("cat <<E\n$(id)\nE"), ["cat", "id"]);
    assert!(shell::programs("ls 'open").is_empty());
}

#[test]
fn lines_that_strain_the_grammar_are_not_plain() {
    let units = ["(", "$(", "<<a ", "\"$(", "{\u{10ffff}", "a|", "${a", "[[ ", "a=("];
    let lines = units.iter().map(|unit| format!("cat {}", unit.repeat(16_000 / unit.len())));
    for line in lines.chain((1000..1030).map(|length| format!("cat <<{}\n", "a".repeat(length)))) {
        assert_eq!(shell::parse(&line), None);
        assert!(shell::programs(&line).iter().all(|name| name == "cat"));
    }
    assert_eq!(shell::parse(&format!("{}a", "a && ".repeat(3000))).unwrap().commands.len(), 3001);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn quoted_words_come_back_unchanged(arguments in prop::collection::vec("[ -~\\né\u{a0}😀]{0,8}", 0..5)) {
        let quoted: Vec<String> = arguments.iter().map(|word| format!("'{}'", word.replace('\'', "'\"'\"'"))).collect();
        let chain = shell::parse(&format!("run {}", quoted.join(" "))).unwrap();
        prop_assert_eq!(chain.commands, [[vec!["run".to_owned()], arguments].concat()]);
    }
}
