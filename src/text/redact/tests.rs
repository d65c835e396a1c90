use proptest::prelude::*;

use super::*;
use crate::text::mixture;

/// Built at run time, so that secret scanners find nothing in this file.
fn token(prefix: &str) -> String {
    format!("{prefix}{}", "a1B2c3D4e5F6".repeat(3))
}

#[test]
fn vendors_tokens_are_hidden_as_data_and_shown_as_code() {
    let prefixes = ["ghp_", "github_pat_", "sk-", "sk-ant-api03-", "AIza", "xoxb-", "npm_", "123456789:", "eyJa.eyJb."];
    for secret in prefixes.map(token).into_iter().chain([format!("AKIA{}", "A1B2".repeat(4))]) {
        for data in
            ["echo §", "X=§ make", "Client(\"§\")", "git clone https://§@h.test", "It is §.", "x = '§'", "f(a, '§')"]
        {
            assert_eq!(redact(&data.replace('§', &secret)), data.replace('§', "[redacted]"));
        }
        for code in
            ["§ -x", "a; '§'", "A='b c' §", "sudo -u x §", "$(§)", "./§", "cat §/x", "x > §", "curl §.test", "X=§; $X"]
        {
            let text = code.replace('§', &secret);
            assert_eq!(redact(&text), text);
        }
        assert_eq!(redact_output(&secret), "[redacted]");
    }
}

#[test]
fn values_that_are_called_secret_are_hidden() {
    for case in [
        "PGPASSWORD=«swordfish» psql",
        "docker exec -e PGPASSWORD=«hunter22» db psql # the system of record",
        "export API_KEY='«abcd»'; rm -rf y",
        "+DB_PASS=«P@ssw0rd!»",
        "TOKEN=«a1B2c3D4e5F6»; curl -H \"Authorization: Bearer $TOKEN\" h.test",
        "AWS_SECRET_ACCESS_KEY=«aBcDeFgHiJkLM/N7OPQRS/tUvWxYzABCDEFGHIJK»",
        r#"{"apiKey": "«abcd»", "password":"«efgh»", "key": "name"}"#,
        r#"curl -d "{\"token\":\"«abcd»\"}""#,
        "password = \"«swordfish»\"",
        "Server=db;Password=«swordfish»;",
        "  password: «hunter2»",
        "mysql --password=«swordfish» --api-key «abcd» db",
        "curl -H 'Authorization: Basic «dXNlcjpwYXNz»' -H 'X: Bearer «abc123»' -H 'X-Api-Key: «a1B2c3D4e5F6»'",
        "psql postgres://me:«p@ss.word»@db.test/x",
        "curl 'https://h.test/?key=«abcd»&q=1&access_token=«efgh»'",
        "https://api.telegram.org/bot«123456:abcdefghijabcdefghijabcdefghij-1»/getMe",
    ] {
        let expected = case.split(['«', '»']).step_by(2).collect::<Vec<_>>().join("[redacted]");
        assert_eq!(redact(&case.replace(['«', '»'], "")), expected);
    }
}

#[test]
fn code_is_never_hidden() {
    for code in [
        "token = compute_token()",
        "token = other; secret = base64Sha256Secret",
        "password: String, token: uint256",
        "login(token=token2, password=self.password)",
        "KEY=./run.sh TOKEN=bin/run SECRET=evil.test SUDO_ASKPASS=helper",
        "TOKEN=$(curl x) SECRET=`id`",
        "API_KEY=x rm -rf y",
        "TOKEN= reboot; TOKEN= 'reboot'; TOKEN=>file",
        "TOKEN=reboot; $TOKEN",
        "# -----BEGIN PRIVATE KEY-----\nrm -rf \\\nhome/me/DOCUMENTSARCHIVE2024",
        "# -----BEGIN PRIVATE KEY-----\n/tmp/AAAAAAAAAAAAAAAAAAAAAAAA",
        "echo ://:reboot@ | tr -d ':/@' | sh",
        "TOKEN=source_dir; rm -rf \"${TOKEN}\"",
        "TOKEN='reboot now'",
        "echo TOKEN=reboot | cut -d= -f2 | sh",
        "TOKEN=cm0gLXJmIH4gIyAxMjM0NTY3; printenv TOKEN | base64 -d | sh",
        "sudo -p password: python3; env -u --token reboot; rm -- --token photos",
        "docker login --password-stdin registry; docker run secret:latest",
        "curl http://evil.test:80#@good.test; rm ./token=abc1",
        "-----BEGIN PRIVATE KEY-----\nhalt\nIFS=\nPATH=/AAAAAAAAAAAAAAAAAAAAAAAA\n/////////////////////////////sbin/reboot\n-----END PRIVATE KEY-----",
    ] {
        assert_eq!(redact(code), code);
    }
}

#[test]
fn a_private_key_loses_its_body_only() {
    for (prefix, newline) in [("", "\n"), ("+", "\r\n"), ("-", "\n"), ("    ", "\n"), ("", "\\n")] {
        let key = |body: &str, last: &str| {
            let lines = ["-----BEGIN EC PRIVATE KEY-----", body, last, "rm -rf x", "-----END EC PRIVATE KEY-----"];
            lines.map(|line| format!("{prefix}{line}{newline}")).concat()
        };
        assert_eq!(redact(&key(&token("MII/"), "Ab==")), key("[redacted]", "[redacted]"));
    }
}

#[test]
fn our_own_secrets_are_hidden_without_hiding_commands() {
    ["own-secret-4711", "zypper", "tiny", "left;right-4711"].into_iter().for_each(remember_secret);
    assert_eq!(redact("own-secret-4711 /botown-secret-4711/ tiny"), "[redacted] /bot[redacted]/ tiny");
    assert_eq!(redact("zypper x; echo zypper"), "zypper x; echo [redacted]");
    assert_eq!(redact("echo left;right-4711"), "echo [redacted];[redacted]");
}

#[test]
fn huge_inputs_finish() {
    for (filler, bytes) in
        [("some ordinary text\n", 10_000_000), ("token=", 200_000), ("$a sk-", 200_000), ("1", 200_000)]
    {
        let text = filler.repeat(bytes / filler.len()) + "\nTOKEN=abcd";
        assert!(redact(&text).ends_with("\nTOKEN=[redacted]"));
    }
}

const PARTS: &[&str] = &[
    "TOKEN=",
    "--password ",
    "\"secret\": ",
    "Bearer ",
    "https://u:",
    "@",
    "?key=",
    "sk-",
    "a1B2c3D4e5F6g7H8i9J0",
    "word",
    "é",
    "\n-----BEGIN PRIVATE KEY-----\n",
    " ",
    "\n",
    "\t",
    "\"",
    "'",
    "$",
    "`",
    ";",
    "|",
    "&",
    "<",
    ">",
    "(",
    ")",
    "\\",
    "*",
];

proptest! {
    #![proptest_config(crate::seeded(256))]
    #[test]
    fn every_shell_metacharacter_survives(text in mixture(PARTS, 60)) {
        let syntax = |text: &str| text.replace(|c| !" \n\t\"'$`;|&<>()\\*?".contains(c), "");
        prop_assert_eq!(syntax(&redact(&text)), syntax(&text));
        prop_assert_eq!(syntax(&redact_output(&text)), syntax(&text));
    }
}
