//! Hosts and MCP tools. Nothing is fetched.

use super::*;

fn fetch(urls: &[&str]) -> Action {
    Action::Fetch { urls: urls.iter().map(|url| url.to_string()).collect() }
}

#[test]
fn another_host_or_port_asks_again() {
    let scratch = Scratch::new();
    let rules = offers(&fetch(&["https://example.org/a", "https://example.org/b"]), &scratch.project).exact;
    assert_eq!(rules, [Grant::Host { host: "example.org".into() }]);
    assert!(scratch.covers(&rules, &fetch(&["HTTPS://EXAMPLE.org:443/c?d"])));
    for url in [
        "https://example.org:8443/",
        "https://example.org@other.test/",
        "https://example.org.other.test/",
        "https://a.example.org/",
        "https://other.test\\@example.org/",
        "ftp://example.org/",
        "example.org",
    ] {
        assert!(!scratch.covers(&rules, &fetch(&["https://example.org/", url])), "{url}");
    }
    assert!(!scratch.covers(&rules, &fetch(&[])));
}

#[test]
fn another_mcp_tool_or_server_asks_again() {
    let scratch = Scratch::new();
    let call = |server: &str, tool: &str| Action::Mcp { server: server.into(), tool: tool.into() };
    let rules = offers(&call("a_b", "c"), &scratch.project).exact;
    assert!(scratch.covers(&rules, &call("a_b", "c")));
    assert!(!scratch.covers(&rules, &call("a", "b_c")) && !scratch.covers(&rules, &call("a_b", "d")));
    assert!(covering(&Action::Other, &scratch.project, |_| Some(())).is_err());
}
