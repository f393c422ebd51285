//! Masks what looks like a credential in text that leaves the machine.

use std::sync::LazyLock;

use regex_lite::Regex;

/// In each, the first group is kept and the rest is masked.
const PATTERNS: [&str; 9] = [
    r"()(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
    r"(?i)(\b(?:bearer|authorization: *(?:basic|token)) +)[\w.~+/=-]{6,}",
    r#"(?i)((?:secret|token|passw(?:or)?d|passphrase|pwd|credentials?|api[_-]?key|[_-]key|_pass)(?:_\w+)?["']?(?: *= *|: *))(?:"[^"]+"|'[^']+'|[^\s"'&]+)"#,
    r#"(?i)(--[\w-]*(?:secret|token|password|api-key) +)(?:"[^"]+"|'[^']+'|[^\s-]\S*)"#,
    r"(://[^\s/:@]*:)[^\s/]+(@)",
    r#"(\bcurl\b[^|;&]* (?:-u|--user)[ =]*["']?[^\s:]+:|\bmysql\w*\b[^|;&]* -p|\bsshpass +-p *)[^\s"']+"#,
    r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)\S+",
    r"()\b(?:(?:sk|pk|rk)[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|pypi-|hf_|tk_|AKIA|ASIA|AIza)[\w-]{16,}",
    r"()(?:\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*|\d{8,10}:[\w-]{35})",
];

pub fn mask(text: &str) -> String {
    static COMPILED: LazyLock<[Regex; PATTERNS.len()]> =
        LazyLock::new(|| PATTERNS.map(|pattern| Regex::new(pattern).expect("a constant pattern")));
    COMPILED
        .iter()
        .fold(text.into(), |text, pattern| pattern.replace_all(&text, "${1}***${2}").into())
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn credentials_are_masked() {
        for (text, masked) in [
            (
                "curl -H 'Authorization: Bearer abc.def123' x",
                "curl -H 'Authorization: Bearer ***' x",
            ),
            ("AWS_SECRET_ACCESS_KEY=abc/123 aws s3 ls", "AWS_SECRET_ACCESS_KEY=*** aws s3 ls"),
            ("psql postgres://app:p@ss@db/shop", "psql postgres://app:***@db/shop"),
            ("deploy --api-key 'a b' now", "deploy --api-key *** now"),
            ("curl -s -u me:pw https://x", "curl -s -u me:*** https://x"),
            (r#"{"password": "a b"}"#, r#"{"password": ***}"#),
            ("use ghp_0123456789abcdefghij.", "use ***."),
        ] {
            assert_eq!(mask(text), masked);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in ["git checkout 3f2a9c1d", "Rotated the token and the password.", "mkdir -p a"] {
            assert_eq!(mask(text), text);
        }
    }
}
