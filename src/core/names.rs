//! One name for each session: the shortest that tells it from the others.

use std::collections::HashMap;
use std::fmt;

/// Where a pane is in tmux.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location<'a> {
    pub session: &'a str,
    pub window: u32,
    pub pane: u32,
}

/// What a session could be called.
#[derive(Clone, Debug, Default)]
pub struct Naming<'a> {
    pub project: &'a str,
    /// The name that the user gave it.
    pub given: Option<&'a str>,
    /// The branch of its linked worktree, or else that worktree's folder.
    pub worktree: Option<&'a str>,
    /// It tells one clone of a repository from another.
    pub branch: Option<&'a str>,
    pub location: Option<Location<'a>>,
    /// It has had a name of its own, and keeps that when its siblings have gone.
    pub keeps_own: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionName {
    pub word: String,
    /// Such as `:2`, where the word alone is also another session's.
    pub place: String,
    /// The word is not its project.
    pub is_own: bool,
}

impl fmt::Display for SessionName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.word, self.place)
    }
}

impl Naming<'_> {
    /// From the first choice to the last.
    fn words(&self) -> Vec<String> {
        let own = || self.given.into_iter().chain(self.worktree);
        let in_full = own().next_back().map(|last| format!("{}/{last}", self.project));
        [self.project].into_iter().chain(own()).map(String::from).chain(in_full).collect()
    }
}

/// No two names are the same in any letter case. `tag` gives the session with this index a short
/// text that no other has, for where not even a location helps.
pub fn choose(all: &[Naming], tag: impl Fn(usize) -> String) -> Vec<SessionName> {
    let mut choices: Vec<Vec<String>> = all.iter().map(Naming::words).collect();
    for (words, session) in choices.iter_mut().zip(all) {
        words.drain(..usize::from(session.keeps_own && words.len() > 1));
    }
    let mut twins = clashes(choices.iter().map(|words| &words[0]));
    while twins.iter().filter(|group| move_on(group, &mut choices)).count() > 0 {
        twins = clashes(choices.iter().map(|words| &words[0]));
    }
    for group in &twins {
        let branch = |at: &usize| all[*at].branch.filter(|_| choices[*at][0] == all[*at].project);
        let is_sole = |at: &&usize| {
            group.iter().filter(|other| all[**other].branch == all[**at].branch).count() == 1
        };
        let clones: Vec<_> = group
            .iter()
            .filter_map(|at| Some((at, branch(at)?)))
            .filter(|(at, _)| is_sole(at))
            .collect();
        clones.into_iter().for_each(|(at, branch)| choices[*at] = vec![branch.into()]);
    }
    let name = |(mut words, session): (Vec<String>, &Naming)| {
        let word = words.swap_remove(0);
        SessionName { is_own: word != session.project, word, place: String::new() }
    };
    let mut names: Vec<_> = choices.into_iter().zip(all).map(name).collect();
    for group in clashes(names.iter().map(|name| &name.word)) {
        for (at, place) in group.iter().zip(places(&group, all, &names[group[0]].word)) {
            names[*at].place = place.unwrap_or_else(|| format!(":{}", tag(*at)));
        }
    }
    // Locations repeat across servers, and a pane can hold a suspended agent too.
    for at in clashes(names.iter().map(SessionName::to_string)).concat() {
        names[at].place = format!(":{}", tag(at));
    }
    names
}

/// The indexes of the texts that are there more than once, in groups.
fn clashes(texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<Vec<usize>> {
    let mut groups: HashMap<String, Vec<usize>> = HashMap::new();
    texts
        .enumerate()
        .for_each(|(at, text)| groups.entry(text.as_ref().to_lowercase()).or_default().push(at));
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// Gives each of the group its next word that is not also open to all the others. Returns whether any had one.
fn move_on(group: &[usize], choices: &mut [Vec<String>]) -> bool {
    let is_shared = |word: &String| {
        group
            .iter()
            .all(|at| choices[*at].iter().any(|own| own.to_lowercase() == word.to_lowercase()))
    };
    let next = |at: &usize| Some((*at, choices[*at].iter().position(|word| !is_shared(word))?));
    let moves: Vec<_> = group.iter().filter_map(next).collect();
    moves.iter().for_each(|(at, skipped)| _ = choices[*at].drain(..skipped));
    !moves.is_empty()
}

/// For each of the group, as little of its location as tells it from the rest.
fn places(group: &[usize], all: &[Naming], word: &str) -> Vec<Option<String>> {
    let twins: Vec<_> = group.iter().filter_map(|at| all[*at].location).collect();
    // Or `api:2` would also be window 2 of a tmux session that is called `api`.
    let is_taken = |own: &str| {
        all.iter()
            .filter_map(|it| it.location)
            .any(|it| it.session != own && it.session.eq_ignore_ascii_case(word))
    };
    let is_one_session = twins.iter().all(|twin| twin.session == twins[0].session)
        && !twins.first().is_some_and(|first| is_taken(first.session));
    let place = |own: Location| {
        let in_window =
            twins.iter().filter(|twin| (twin.window, twin.session) == (own.window, own.session));
        let session = if is_one_session { String::new() } else { format!(":{}", own.session) };
        let pane = if in_window.count() > 1 { format!(".{}", own.pane) } else { String::new() };
        format!("{session}:{}{pane}", own.window)
    };

    group.iter().map(|at| all[*at].location.map(place)).collect()
}
