//! Man pages and shell completions.

use crate::scene::assert_has;
use crate::support::Home;

#[test]
fn each_program_has_a_page_and_bash_completes_commands_and_flags() {
    let home = Home::new();
    home.cli(&["manuals", "../my share"]).ok();
    for (page, word) in
        [("shadow", "doctor"), ("shadow-rules-add", "prefix"), ("agent", "nick"), ("relay", "GEMINI_BIN")]
    {
        assert_has(&home.read(format!("my share/man/man1/gemini-{page}.1")), word);
    }
    let complete = r#"COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); spec=$(complete -p "$1"); spec=${spec#*-F }
        "${spec%% *}" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[*]}""#;
    for load in [r#". "../my share/bash-completion/completions/$1""#, r#"eval "$(gemini-shadow completions bash)""#] {
        for (line, expected) in [
            ("gemini-shadow doc", "doctor\n"),
            ("gemini-shadow service re", "remove\n"),
            ("gemini-shadow rules add --pr", "--prefix\n"),
            ("gemini-shadow daemon --", "--env-file --help\n"),
            ("gemini-agent --ni", "--nick\n"),
        ] {
            let script = format!("{load}; {complete}");
            let args: Vec<&str> = ["-c", &script, "bash"].into_iter().chain(line.split(' ')).collect();
            assert_eq!(home.run("bash", &args).ok(), expected, "{line}");
        }
    }
}
