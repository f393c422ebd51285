//! One name for each session.

use std::collections::BTreeSet;

use claude_state::core::names::{Location, Naming, choose};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// `project`, then any of `=given`, `+worktree`, `~branch` and `@session:window.pane`. A `*` keeps its own name.
fn naming(text: &str) -> Naming<'_> {
    let part = |sign| text.split(' ').find_map(|word| word.strip_prefix(sign));
    let location = part('@').map(|place| {
        let [session, window, pane] = place.split([':', '.']).collect::<Vec<_>>()[..] else {
            panic!()
        };
        Location { session, window: window.parse().unwrap(), pane: pane.parse().unwrap() }
    });
    let (project, keeps_own) = (text.split(' ').next().unwrap(), part('*').is_some());
    Naming {
        project,
        given: part('='),
        worktree: part('+'),
        branch: part('~').or(part('+')),
        location,
        keeps_own,
    }
}

fn names<T: AsRef<str>>(all: &[T]) -> Vec<String> {
    let all: Vec<_> = all.iter().map(|text| naming(text.as_ref())).collect();
    choose(&all, |at| format!("tag{at}")).iter().map(ToString::to_string).collect()
}

#[test]
fn the_project_then_a_given_name_then_the_worktree_then_the_place() {
    for (all, expected) in [
        ("shop =mine +fix, api", "shop api"),
        ("shop +fix *, api *", "fix api"),
        ("shop +fix, shop =cards +gift, shop ~main", "fix cards shop"),
        (
            "shop +fix @w:1.0, shop ~main @w:2.0, shop ~main @w:3.0, shop ~main @w:3.1",
            "fix shop:2 shop:3.0 shop:3.1",
        ),
        ("shop +fix @w:1.0, shop +fix @w:2.0", "shop:1 shop:2"),
        ("shop +fix @w:1.0, shop +fix @w:2.0, shop", "fix:1 fix:2 shop"),
        ("shop =same +a, shop =Same +b, shop", "a b shop"),
        ("shop +fix, shop, api +fix, api", "shop/fix shop api/fix api"),
        ("shop +docs, shop, docs", "shop/docs shop docs"),
        ("shop ~main, shop ~next", "main next"),
        ("API @w:1.0, api @ops:1.0, api", "API:w:1 api:ops:1 api:tag2"),
        ("api @w:1.0, api @w:1.0", "api:tag0 api:tag1"),
        ("api @w:1.0, api @w:2.0, web @api:1.0", "api:w:1 api:w:2 web"),
    ] {
        assert_eq!(names(&all.split(", ").collect::<Vec<_>>()).join(" "), expected, "{all}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn no_two_are_alike_and_their_order_does_not_matter(
        mut all in prop::collection::vec(r"[abA]( =[abc])?( \+[bcd])?( ~[ad])?( @[aw]:[12]\.[01])?( \*)?", 0..8),
    ) {
        let forwards = names(&all);
        prop_assert_eq!(BTreeSet::from_iter(forwards.iter().map(|it| it.to_lowercase())).len(), all.len());
        all.reverse();
        for (one, other) in forwards.iter().zip(names(&all).iter().rev()) {
            prop_assert_eq!(one.split("tag").next(), other.split("tag").next());
        }
    }
}
