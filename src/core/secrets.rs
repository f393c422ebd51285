//! Masks what looks like a credential in text that leaves the machine.

use std::sync::LazyLock;

use regex_lite::Regex;

const MASK: &str = "***";

/// The words that name a credential, in code or in prose.
const NAME: &str = r"(?:secret|token|pass(?:w(?:or)?d|phrase|code)|pwd|credentials?|cookie|(?:api|access|secret|private|signing|encryption|master|license|account|auth|app)\\?[_ -]?key|[_?&-]key|[_.-]pass|_auth|[?&]sig(?:nature)?)(?:\\?_\w+)?";
/// Text in quotes, code marks or bold. The closing mark may have been cut off.
const QUOTED: &str = r#"(?:```\w*\n[^`]*(?:```)?|\\"[^"\n]*"?|"(?:[^"\\\n]|\\.)+"?|'[^'\n]+'?|`+[^`\n]+`*|“[^”\n]+”?|\*\*[^*\s][^*\n]*\*\*)"#;
/// A word, but for a quote that closes after it.
const WORD: &str = r#"[^\s"'](?:\S*[^\s"'`}])?"#;
/// A word with a digit in it, which prose after "password" seldom has.
const ODD_WORD: &str = r"(?:\S{4,}\d\S*|\S*\d\S{4,})";
/// The rest of one shell command.
const ARGUMENTS: &str = r"\b(?:[^|;&\n]|\\\n)*?";

/// In each, the first and second groups are kept, and what is between them is masked.
const PATTERNS: [&str; 16] = [
    r"()(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)",
    r#"(?i)(\bbearer +|authorization[*`"']*: *[*`"']* *(?:basic|token|bot|apikey) +)[`"']?[\w.~+/=:-]{6,}"#,
    r#"(?i)(\bcookie: *)\w+=[^"'\n]*"#,
    // `TOKEN=x`, `"password": "x"`, `**API key**: x`, `Password (prod): x`.
    r#"(?i)(NAME(?: \([^)\n]{1,30}\)| for [^\s:]+)?[*_`"'\\\]]{0,3}[ \x{a0}]*(?::=|=>|=|[:：](?:[*_`]{1,3}[\s\x{a0}])?|→|->)[\s\x{a0}]*)(?:QUOTED|WORD)"#,
    // "the password is x", `PASSWORD 'x'`, `configure set secret_key x`.
    r#"(?i)((?:NAME|\bidentified by)[*_`]{0,3}(?: for \S+)?(?: +(?:is|was|now|set|to|as|[-–—]))* +)(?:QUOTED|ODD_WORD)"#,
    r#"(?i)(<\w*NAME>)[^<]+"#,
    r"(?i)((?:^|\s)--?[\w-]*(?:secret|token|password|passwd|passphrase|api-?key|-pass) +)(?:QUOTED|[^\s-]\S*)",
    r#"(\b(?:echo|printf) +(?:-n +)?)(?:QUOTED|WORD)( *\| *ARGUMENTS(?:--password-stdin|--with-token|sudo -S))"#,
    r#"(\b(?:pass:|PASS=))(?:QUOTED|WORD)"#,
    // In a URL. A port is no password, and `…` is where a long text was cut.
    r"(://[^\s/:@]*:)(?:[^\s/]+|\d*[^\s/\d]\S*)(@|…$)",
    r"(://)[\w-]{20,}(@)",
    r#"(\bcurlARGUMENTS\s(?:-u|--user|--proxy-user)[ =]*["']?[^\s:]+:|\b(?:mysql|mariadb|7z)\w*ARGUMENTS\s-p)(?:QUOTED|WORD)"#,
    r"(\b(?:login|mongo\w*)ARGUMENTS\s-p[ =]*|\bsshpass +-p *|\bredis-cliARGUMENTS\s-a +|\b(?:sqlcmd|zip|unzip)ARGUMENTS\s-P *|\bldap\w+ARGUMENTS\s-w +)(?:QUOTED|WORD)",
    r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)\S+",
    r"()\b(?:(?:sk|pk|rk)[-_]|gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|xox[a-z]-|xapp-|npm_|pypi-|hf_|tk_|gsk_|xai-|whsec_|shpat_|dop_v1_|dckr_pat_|hvs\.|ya29\.|SG\.[\w-]{16,}\.|AGE-SECRET-KEY-|AKIA|ASIA|AIza)[\w-]{16,}",
    r"()(?:\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*|\d{8,10}:[\w-]{35})",
];

fn compile(pattern: &str) -> Regex {
    let whole = pattern.replace("ODD_WORD", ODD_WORD).replace("WORD", WORD);
    let whole = whole.replace("QUOTED", QUOTED).replace("ARGUMENTS", ARGUMENTS);
    Regex::new(&whole.replace("NAME", NAME)).expect("a constant pattern")
}

pub fn mask(text: &str) -> String {
    static COMPILED: LazyLock<[Regex; PATTERNS.len()]> = LazyLock::new(|| PATTERNS.map(compile));
    let replacement = format!("${{1}}{MASK}${{2}}");
    let apply = |text: String, pattern: &Regex| pattern.replace_all(&text, &replacement).into();
    COMPILED.iter().fold(mask_tables(text), apply)
}

/// In a Markdown table, masks the cells under a credential's name, and those to its right.
fn mask_tables(text: &str) -> String {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| compile(r"(?i)NAME[*`:\s]*$"));
    let mut secret_columns: Option<Vec<bool>> = None;
    let mut lines = text.split_inclusive('\n').peekable();
    let mut masked = String::new();
    let is_rule = |line: &str| line.contains('-') && line.chars().all(|c| "|-: \r\n".contains(c));
    while let Some(line) = lines.next() {
        let is_row = line.trim_start().starts_with('|');
        let names = || line.split('|').map(|cell| LABEL.is_match(cell));
        if !is_row || is_rule(line) {
            secret_columns.take_if(|_| !is_row);
            masked += line;
        } else if lines.peek().is_some_and(|next| is_rule(next)) {
            secret_columns = Some(names().collect());
            masked += line;
        } else {
            let label = names().position(|is_name| is_name);
            let cells = line.split('|').enumerate().map(|(column, cell)| {
                let is_secret = label.is_some_and(|label| column > label)
                    || secret_columns.as_ref().is_some_and(|all| all.get(column) == Some(&true));
                if is_secret && !cell.trim().is_empty() { format!(" {MASK} ") } else { cell.into() }
            });
            masked += &cells.collect::<Vec<_>>().join("|");
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn only_the_credential_is_masked() {
        for (text, masked) in [
            ("-H 'Authorization: Bearer abc.def' x", "-H 'Authorization: Bearer ***' x"),
            ("AWS_SECRET_ACCESS_KEY=abc/123 aws s3 ls", "AWS_SECRET_ACCESS_KEY=*** aws s3 ls"),
            ("psql postgres://app:p@ss@db/shop", "psql postgres://app:***@db/shop"),
            ("deploy --api-key 'a b' now", "deploy --api-key *** now"),
            ("curl -s -u me:pw https://x", "curl -s -u me:*** https://x"),
            (r#"{"password": "a b"}"#, r#"{"password": ***}"#),
            ("use ghp_0123456789abcdefghij.", "use ***."),
            ("**Password:** abc then more", "**Password:** *** then more"),
            ("docker login -u me -p abc hub", "docker login -u me -p *** hub"),
        ] {
            assert_eq!(mask(text), masked);
            assert_eq!(mask(masked), masked);
        }
    }

    #[test]
    fn credentials_are_found_as_agents_and_people_write_them() {
        for text in [
            "- **API key**: `hunter`",
            "__Password__: hunter",
            "*Token:* _hunter_",
            "`DB_PASSWORD`: `a hunter`",
            "API\\_KEY=hunter",
            "Password (prod): hunter",
            "Password for admin: hunter",
            "Passphrase: **correct hunter**",
            "**Password:**\n\n```\nhunter\n```",
            "The **password** is `hunter`.",
            "I set the password to \"a hunter\".",
            "log in with password hunter2",
            "Password — `hunter`",
            "密码 password：hunter",
            "password: a&hunter",
            "password: \"cut hunter",
            "| Name | Value |\n|---|---|\n| **Password** | hunter |",
            "| User | Password |\n|:-|-:|\n| a | x |\n| b | `hunter` |",
            "podman login --username me \\\n  -p hunter quay",
            "az login -u me -p=hunter",
            "echo hunter | docker login --password-stdin",
            "echo 'a hunter' | sudo -S ls",
            "mysql -u root -p'a hunter'",
            "redis-cli -h db -a hunter ping",
            "sqlcmd -U sa -P hunter",
            "openssl rsa -passin pass:hunter",
            "aws configure set aws_secret_access_key hunter2/abc",
            "CREATE USER a IDENTIFIED BY 'hunter';",
            "ALTER USER a WITH PASSWORD 'hunter';",
            "curl -d \"{\\\"password\\\":\\\"a hunter\\\"}\"",
            "curl -H 'Cookie: a=b; session=hunter'",
            "<password>hunter</password>",
            "{ apiKey: 'hunter' }",
            "amqp://a:x/hunter@mq",
            "postgres://a:hunteré…",
            "https://hunter0123456789abcdef@git/x",
            "https://blob/x?sv=1&sig=hunter",
        ] {
            assert!(!mask(text).contains("hunter"), "{text:?} became {:?}", mask(text));
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "git checkout 3f2a9c1d",
            "Rotated the token and the password.",
            "The password is checked at login.",
            "mkdir -p a && docker run -p 80:80 web",
            "All tests pass: 12 of 12.",
            "max_tokens=100",
            "cat token | wc -l",
            "http://localhost:4873/@scope/package",
            "| File | Lines |\n|---|---|\n| a.rs | 12 |",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
