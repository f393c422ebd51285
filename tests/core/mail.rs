//! Replies in the shapes that mail programs give them. They are written from knowledge of those programs, not recorded.

use claude_state::core::quoting::{Known, own_words};
use claude_state::mail::Letter;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const OLD: &str = "Done: Fixed. To answer, reply to this mail.";
const PLAIN: &str = "text/plain; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";

fn words_of(mail: &[u8]) -> Option<String> {
    let (sender, footer) = (["claude-state", "me@example.org"], "To answer, reply to this mail.");
    own_words(
        &Letter::parse(mail)?.text(),
        Known { sender, footer, signature: "A. User\nExample Ltd" },
    )
}

fn words(kind: &str, body: &str) -> Option<String> {
    words_of(
        format!("Content-Type: {kind}\n\n{body}")
            .replace("OLD", OLD)
            .replace('\n', "\r\n")
            .as_bytes(),
    )
}

/// Each has `NEW` where the user writes.
pub const SHAPES: [(&str, &str, &str); 23] = [
    (
        "Apple Mail, with no empty line",
        PLAIN,
        "NEW\n> On 4 Jan 2027, at 14:00, Someone wrote:\n> OLD",
    ),
    (
        "iPhone, of 2016",
        HTML,
        "<div></div><div id=AppleMailSignature>NEW</div><div><br>On 4 Jan 2027, at 14:00, claude-state wrote:<br><br></div><blockquote>OLD</blockquote>",
    ),
    (
        "Gmail, wrapped before the bracket",
        PLAIN,
        "NEW\n\nOn Mon, Jan 4, 2027 at 2:00 PM claude-state <me@example.org\n> wrote:\n> OLD",
    ),
    ("with a space before the quote", "text/plain; format=flowed", "NEW \n> Done\n> OLD"),
    (
        "Gmail",
        PLAIN,
        "NEW\n\nOn Mon, Jan 4, 2027 at 2:00\u{202f}PM claude-state <me@example.org> wrote:\n\n> OLD\n>\n\n\n-- \nA. User\n",
    ),
    (
        "Gmail, wrapped",
        PLAIN,
        "NEW\n\nOn Mon, Jan 4, 2027 at 2:00 PM claude-state <\nme@example.org> wrote:\n\n> OLD\n",
    ),
    (
        "Gmail, in Japanese",
        PLAIN,
        "NEW\n\n2027年1月4日(月) 14:00 claude-state <me@example.org>:\n\n> OLD\n",
    ),
    (
        "Gmail",
        HTML,
        r#"<div dir="ltr"><div>NEW</div><div><br clear="all"></div><div><div dir="ltr" class="gmail_signature" data-smartmail="gmail_signature">Someone<div>Somewhere</div></div></div></div><br><div class="gmail_quote gmail_quote_container"><div dir="ltr" class="gmail_attr">On Mon, Jan 4, 2027 at 2:00 PM claude-state &lt;<a href="mailto:me@example.org">me@example.org</a>&gt; wrote:<br></div><blockquote class="gmail_quote" style="margin:0">OLD<br></blockquote></div>"#,
    ),
    (
        "Gmail on Android",
        HTML,
        r#"<p dir="ltr">NEW</p><br><div class="gmail_quote"><div dir="ltr" class="gmail_attr">Le lun. 4 janv. 2027, 14:00, claude-state a écrit&nbsp;:<br></div><blockquote class="gmail_quote">OLD</blockquote></div>"#,
    ),
    (
        "iPhone",
        PLAIN,
        "NEW\nSent from my iPhone\n\n> On 4 Jan 2027, at 14:00, claude-state <me@example.org> wrote:\n> \n> \u{feff}OLD\n",
    ),
    (
        "iPhone",
        HTML,
        r#"<html><head><meta http-equiv="content-type" content="text/html; charset=utf-8"></head><body dir="auto">NEW<br id="lineBreakAtBeginningOfSignature"><div dir="ltr">Von meinem iPhone gesendet</div><div dir="ltr"><br><blockquote type="cite">Am 04.01.2027 um 14:00 schrieb claude-state:<br><br></blockquote></div><blockquote type="cite"><div dir="ltr">OLD</div></blockquote></body></html>"#,
    ),
    (
        "iPhone, with a signature of one's own",
        HTML,
        r#"<body dir="auto">NEW<br id="lineBreakAtBeginningOfSignature"><div dir="ltr">Typed with thumbs</div><div dir="ltr"><br><blockquote type="cite">OLD</blockquote></div></body>"#,
    ),
    (
        "Apple Mail",
        HTML,
        r#"<body>NEW<br id="lineBreakAtBeginningOfMessage"><div><br><blockquote type="cite"><div>On 4 Jan 2027, at 14:00, claude-state wrote:</div><br class="Apple-interchange-newline"><div><div>OLD</div></div></blockquote></div><br></body>"#,
    ),
    (
        "Outlook",
        PLAIN,
        "NEW\n\nKind regards,\nSomeone\n\n-----Original Message-----\nFrom: claude-state <me@example.org> \nSent: Monday, January 4, 2027 2:00 PM\nTo: Someone\nSubject: api\n\nOLD\n",
    ),
    (
        "Outlook on iOS",
        PLAIN,
        "NEW\n\nGet Outlook for iOS<https://aka.ms/o0ukef>\n________________________________\nFrom: claude-state <me@example.org>\nSent: Monday, January 4, 2027 2:00:00 PM\nTo: Someone\n\nOLD\n",
    ),
    (
        "Outlook, in French",
        PLAIN,
        "NEW\nA. User\nExample Ltd\n\n-----Message d'origine-----\nDe\u{a0}: claude-state <me@example.org>\nEnvoyé\u{a0}: lundi 4 janvier 2027 14:00\nÀ\u{a0}: Someone\n\nOLD\n",
    ),
    (
        "Outlook on the web",
        HTML,
        r#"<html><head><style type="text/css"> P {margin-top:0;} </style></head><body><div class="elementToProof">NEW</div><div id="Signature"><div>Someone</div></div><div id="appendonsend"></div><hr tabindex="-1"><div id="divRplyFwdMsg" dir="ltr"><font><b>From:</b> claude-state &lt;me@example.org&gt;<br><b>Sent:</b> Monday<br><b>To:</b> Someone<br></font><div>&nbsp;</div></div><div class="BodyFragment"><div class="PlainText">OLD</div></div></body></html>"#,
    ),
    (
        "Outlook on Windows",
        HTML,
        "<html xmlns:o=\"urn\"><head><!--[if gte mso 9]><xml>x</xml><![endif]--></head><body><div class=WordSection1><p class=MsoNormal>NEW<o:p></o:p></p><p class=MsoNormal><o:p>&nbsp;</o:p></p><p class=MsoNormal>A. User<br>Example\nLtd</p><div style='border-top:solid'><p class=MsoNormal><b>Von:</b> claude-state &lt;me@example.org&gt; <br><b>Gesendet:</b> Montag<br><b>An:</b> Someone</p></div><p>OLD</p></div></body></html>",
    ),
    (
        "Thunderbird",
        "text/plain; charset=UTF-8; format=flowed",
        "NEW\n\nOn 1/4/27 14:00, Someone wrote:\n> OLD\n\n-- \nSomeone\n",
    ),
    (
        "Thunderbird, below the quote",
        "text/plain; charset=UTF-8; format=flowed",
        "Am 04.01.27 um 14:00 schrieb claude-state:\n> OLD\n\nNEW\n\n-- \nSomeone\n",
    ),
    (
        "Thunderbird",
        HTML,
        "<!DOCTYPE html><html>\n <body>\n  <p>NEW<br>\n  </p>\n  <div class=\"moz-cite-prefix\">On 1/4/27 14:00, claude-state\n wrote:<br>\n</div><blockquote type=\"cite\" cite=\"mid:x\"><pre class=\"moz-quote-pre\">OLD\n</pre></blockquote><pre class=\"moz-signature\" cols=\"72\">-- \nSomeone</pre></body></html>",
    ),
    (
        "K-9",
        PLAIN,
        "NEW\n\nOn January 4, 2027 2:00:00 PM GMT+01:00, claude-state <me@example.org> wrote:\n>OLD\n\n-- \nSent from my Android device with K-9 Mail. Please excuse my brevity.",
    ),
    ("with the quote deleted", PLAIN, "\nNEW\n"),
];

#[test]
fn only_the_new_words_are_left() {
    for (program, kind, shape) in SHAPES {
        for new in [
            "allow",
            "Déploie à 14:00 ✓\nthen: tell me\n\nOn Monday too",
            "Sent from my shell, it works",
            "Test it.\nUndo what you wrote at 14:00",
        ] {
            let written = if kind == HTML { new.replace('\n', "<br>") } else { new.into() };
            assert_eq!(
                words(kind, &shape.replace("NEW", &written)).as_deref(),
                Some(new),
                "{program}"
            );
        }
        assert_eq!(words(kind, &shape.replace("NEW", "")), None, "{program}");
    }
}

#[test]
fn words_that_cannot_be_told_from_the_rest_give_nothing() {
    for body in [
        "On 1/4/27 14:00, claude-state wrote:\n> Done\nno\n> OLD\nyes",
        "yes\n\nOLD",
        "yes\n\n| Done: Fixed. To answer, reply\n| to this mail.",
        "Do this instead of:\n> OLD",
    ] {
        assert_eq!(words(PLAIN, body), None, "{body}");
    }
}

#[test]
fn other_character_sets_and_wrapped_lines_are_decoded() {
    for (kind, encoding, body, new) in [
        ("text/plain; charset=iso-8859-1", "quoted-printable", "Gr=FC=\r\n=DFe", "Grüße"),
        (
            "text/html; charset=windows-1252",
            "quoted-printable",
            "<p>=93a=94 &amp; b&lt;c</p>",
            "“a” & b<c",
        ),
        ("text/plain; charset=iso-2022-jp", "7bit", "\x1b$B$O$$\x1b(B", "はい"),
        ("text/plain; charset=gb2312", "base64", "usO1xA==", "好的"),
        ("text/plain; charset=koi8-r", "quoted-printable", "=C4=C1", "да"),
        ("text/plain; format=flowed", "7bit", "one \r\nline\r\n From here", "one line\nFrom here"),
    ] {
        let mail =
            format!("Content-Type: {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n{body}");
        assert_eq!(words_of(mail.as_bytes()).as_deref(), Some(new));
    }
    let both = "multipart/alternative; boundary=b";
    let parts = "--b\nContent-Type: text/plain\n\nyes\nSomeone\n--b\nContent-Type: text/html\n\nyes<div id=Signature>Someone</div>\n--b--";
    assert_eq!(words(both, parts).as_deref(), Some("yes"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_reply_never_passes_the_old_mail_on(shape in 0..SHAPES.len(), from in 0.0..1.0, length in 0..40usize, noise in "[<>/ \n:a-]{0,6}") {
        let (_, kind, shape) = SHAPES[shape];
        let start = shape.floor_char_boundary((from * shape.len() as f64) as usize);
        let damaged = format!("{}{noise}{}", &shape[..start], &shape[shape.floor_char_boundary(start + length)..]);
        prop_assert!(!words(kind, &damaged).unwrap_or_default().contains("Fixed"));
    }
}
