//! A session has one name everywhere, and whatever is printed for it is a target.

use serde_json::json;

use crate::support::agent::Claude;
use crate::support::*;

fn git(home: &Home, line: &str) {
    let identity = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "a"));
    let output = home.command("sh").args(["-ec", line]).envs(identity).output().unwrap();
    assert!(output.status.success(), "{}", text(&output));
}

#[test]
fn worktrees_are_named_by_branch_and_keep_their_names() {
    let home = Home::new();
    home.collect_pings("");
    git(
        &home,
        "git init -q -b main shop; cd shop; git commit -q --allow-empty -m a; mkdir src
        git worktree add -q -b fix-login ../one; git worktree add -q --detach ../review",
    );
    let tmux = home.tmux("default");
    let open = |folder: &str, mut payload: serde_json::Value| {
        let pane = tmux.pane();
        payload["cwd"] = json!(home.path.join(folder));
        tmux.hook(&pane, payload);
        pane
    };
    let bar = || tmux.ask(&["summary", "--plain"]);
    let fix = open("one", prompt());
    assert_eq!(bar(), "● shop");
    let others = [open("review", stop("Done.")), open("shop/src", prompt())];
    tmux.hook(&fix, asks("ls"));
    assert_eq!(bar(), "! fix-login  ✓ review  ● shop");
    let fields = |row: &serde_json::Value| json!([row["name"], row["project"], row["branch"]]);
    let expected = json!([
        ["fix-login", "shop", "fix-login"],
        ["review", "shop", null],
        ["shop", "shop", "main"]
    ]);
    assert_eq!(json!(home.list().iter().map(fields).collect::<Vec<_>>()), expected);
    assert!(home.run(&["list"]).lines().last().unwrap().contains(" main "));
    until(true, || {
        home.pings().iter().any(|ping| ping["title"] == "fix the signup email · fix-login")
    });
    for (target, state) in
        [("FIX-login", "needs-you"), ("Review", "done"), ("shop", "working"), ("main", "working")]
    {
        assert_eq!(home.run(&["wait", target, "--until", state, "--timeout", "0s"]), state);
    }

    others.iter().for_each(|pane| tmux.hook(pane, event("SessionEnd", json!({}))));
    assert_eq!(bar(), "! fix-login");
    git(&home, "cd one; git switch -qc fix-signup");
    until_has("! fix-signup", || tmux.run(&["show", "-gv", "@claude_summary"]));
    tmux.set("@claude-state-label", "branch");
    open("shop", prompt());
    assert_eq!(bar(), "! fix-signup  ● main");
}

#[test]
fn only_a_name_that_the_user_gave_counts_and_a_subfolder_changes_none() {
    let home = Home::new();
    let tmux = home.tmux("default");
    let [given, titled] = [(); 2].map(|()| Claude::start(&tmux, "shop"));
    given.entry(
        json!({"status": "idle", "name": "A rather long name of my own", "nameSource": "user"}),
    );
    titled.entry(json!({"status": "idle", "name": "Fix the tests", "nameSource": "auto"}));
    let deeper =
        event("SessionStart", json!({"cwd": "/projects/shop/src", "session_id": titled.id}));
    feed_silently(&mut titled.hook_command(), deeper.to_string().as_bytes());
    until("○ A rather long name…  ○ shop", || tmux.ask(&["summary", "--plain"]));
    for (target, claude) in
        [("a rather long name…", &given), ("fix the tests", &titled), (&titled.id[..8], &titled)]
    {
        assert!(home.run(&["doctor", target]).contains(&format!(" in {} ", claude.pane)));
    }
    assert!(home.fail(&["doctor", &given.id[..5]]).contains("no session matches"));
}
