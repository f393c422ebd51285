//! Where a message from the phone goes.

use claude_state::core::Time;
use claude_state::core::routing::{Candidate, Doubt, Message, Route, Shown, route};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NAMES: [&str; 5] = ["api", "web", "my-app", "Docs", "über"];
const NOW: Time = Time(100_000);

fn session(id: usize, question: Option<u64>) -> Candidate<usize> {
    Candidate {
        id,
        names: vec![NAMES[id % NAMES.len()].into(), format!("work:{id}")],
        session_id: Some(format!("{id}bcdef012345")),
        began: Time(0),
        changed: Time(question.unwrap_or(0)),
        waits: question.is_some(),
        question: question.map(Time),
    }
}

fn message<'a>(text: &'a str, shown: &[(usize, u64)]) -> Message<'a, usize> {
    Message {
        text,
        written: NOW,
        quotes: None,
        shown: shown.iter().map(|&(session, at)| Shown { session, question: Time(at) }).collect(),
        known_names: NAMES.map(String::from).into(),
    }
}

#[test]
fn text_with_a_colon_is_bare_unless_it_could_start_with_a_name() {
    let sessions = [session(0, None), session(1, Some(5))];
    let to = |text| route(&message(text, &[(1, 5)]), &sessions, NOW).map(|route| route.to);
    for bare in
        ["yes", "see https://a.example/x", "10:30 is fine", "fix this: it fails", "web, go on"]
    {
        assert_eq!(to(bare), Ok(1), "{bare}");
    }
    for named in ["API:yes", "api ： yes", "Work:0: yes", "0bcdef01: yes", "api:\nyes"] {
        assert_eq!(to(named), Ok(0), "{named}");
    }
    for unsure in [
        "apj: yes",
        "My app: yes",
        "to api: yes",
        "@api yes",
        "Api, yes",
        "docs: yes",
        "api:2: yes",
    ] {
        assert_eq!(to(unsure), Err(Doubt::UnknownName), "{unsure}");
    }
}

#[test]
fn a_late_message_is_not_for_what_has_changed_since() {
    let late = |text, shown| Message { written: Time(50_000), ..message(text, shown) };
    let answered_since = Candidate { changed: Time(60_000), ..session(0, None) };
    let both_were_open = late("yes", &[(0, 4), (1, 5)]);
    assert_eq!(
        route(&both_were_open, &[answered_since, session(1, Some(5))], NOW),
        Err(Doubt::NotShown)
    );
    assert_eq!(route(&both_were_open, &[session(1, Some(5))], NOW), Err(Doubt::NotShown));
    let started_since = Candidate { began: Time(60_000), ..session(0, None) };
    assert_eq!(route(&late("api: yes", &[]), &[started_since], NOW), Err(Doubt::NotShown));
}

#[test]
fn a_reply_to_one_sessions_ping_that_names_another_is_asked_about() {
    let quoting = |text| Message { quotes: Some(1), ..message(text, &[]) };
    let sessions = [session(0, None), session(1, None)];
    assert_eq!(route(&quoting("api: yes"), &sessions, NOW), Err(Doubt::Several(vec![0, 1])));
    assert_eq!(
        route(&quoting("Note: yes"), &sessions, NOW),
        Ok(Route { to: 1, text: "Note: yes", answers: None })
    );
}

/// Ids past the names give a project a second session.
fn sessions() -> impl Strategy<Value = Vec<Candidate<usize>>> {
    let all = prop::collection::btree_map(0..7usize, prop::option::of(1..4u64), 0..5);
    all.prop_map(|all| all.into_iter().map(|(id, question)| session(id, question)).collect())
}

fn shown() -> impl Strategy<Value = Vec<(usize, u64)>> {
    prop::collection::vec((0..7usize, 1..4u64), 0..3)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(3000) })]

    #[test]
    fn a_named_message_never_reaches_another_project(
        sessions in sessions(), shown in shown(), meant in 0..NAMES.len(), upper: bool,
        slip in prop::option::of((0..6usize, "[a-z]{0,2}")), colon in " ?[:：] ?", words in "[a-z][a-z ]{0,9}[a-z]",
    ) {
        let mut name: Vec<_> = NAMES[meant].chars().map(String::from).collect();
        if let Some((at, typed)) = slip.clone() {
            let at = at % name.len();
            name[at] = typed;
        }
        let name = if upper { name.concat().to_uppercase() } else { name.concat() };
        let text = format!("{name}{colon}{words}");
        let own: Vec<_> = sessions.iter().filter(|session| session.id % NAMES.len() == meant).collect();
        match route(&message(&text, &shown), &sessions, NOW) {
            Ok(route) => prop_assert!(own.len() == 1 && route.to == own[0].id && route.text == words),
            Err(_) => prop_assert!(slip.is_some() || own.len() != 1),
        }
    }

    #[test]
    fn bare_text_answers_exactly_the_one_open_question_that_was_shown_last(
        sessions in sessions(), shown in shown(), words in "(yes|no|go on|1)( please)?",
    ) {
        let waiting: Vec<_> = sessions.iter().filter_map(|session| Some((session.id, session.question?.0))).collect();
        let expected = shown.last().filter(|last| waiting == [**last]);
        let route = route(&message(&words, &shown), &sessions, NOW).ok();
        prop_assert_eq!(route.map(|route| (route.to, route.answers.unwrap().0)), expected.copied());
    }

    #[test]
    fn any_text_is_passed_on_whole_or_without_only_its_name(sessions in sessions(), shown in shown(), text in "(api|web|[:：/ \n]|\\PC){0,80}") {
        if let Ok(route) = route(&message(&text, &shown), &sessions, NOW) {
            prop_assert!(text.trim().ends_with(route.text));
            prop_assert!(route.answers.is_none() || route.text == text.trim());
        }
    }
}
