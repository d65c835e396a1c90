//! Shows an edit as a unified diff.

use std::time::Duration;

use similar::TextDiff;

/// After this the diff is still correct, but no longer the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(250);

/// The hunks that turn `old` into `new`, with no file header. Empty when the two are equal.
pub fn unified_diff(old: &str, new: &str) -> String {
    // The library would also end a line at a lone CR, which would put a `+` in the middle of a shown line.
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(SEARCH_TIME).diff_slices(&old, &new);
    let mut out = String::new();
    for hunk in diff.unified_diff().context_radius(3).iter_hunks() {
        out += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            out += &format!("{}{}", change.tag(), change.value());
            if !out.ends_with('\n') {
                out += "\n\\ No newline at end of file\n";
            }
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_hunks_only() {
        for (old, new, diff) in [
            ("a\n", "a\n", ""),
            ("", "a\rb\n", "@@ -0,0 +1 @@\n+a\rb\n"),
            ("a\n", "a", "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"),
            ("1\n2\n3\n4\n5\n", "1\n2\n3\n4\nx\n", "@@ -2,4 +2,4 @@\n 2\n 3\n 4\n-5\n+x\n"),
        ] {
            assert_eq!(unified_diff(old, new), diff);
        }
    }

    #[test]
    fn a_huge_shuffle_finishes_and_accounts_for_every_line() {
        let file = |step: usize| (0..100_000).map(|n| format!("{:099}\n", n * step % 1009)).collect::<String>();
        let diff = unified_diff(&file(7), &file(11));
        let count = |sign| diff.lines().filter(|line| line.starts_with(sign)).count();
        assert!(count('+') > 0);
        assert_eq!(count('+'), count('-'));
    }
}
