//! The test ping. The watcher sends it, so that it goes the way that real pings go.

use serde::{Deserialize, Serialize};

use super::channel::Route;
use super::news::{News, Subject};
use super::settings::Settings;
use super::{door, outbox};
use crate::core::schedule::Kind;
use crate::sessions::Modes;
use crate::sys::{log, notes};
use crate::tmux::Screens;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// With why it may still not be seen.
    Sent(Option<String>),
    Failed(String),
}

/// Each channel's name and outcome. `None` until all have been tried.
pub type Results = Option<Vec<(String, Outcome)>>;

const NOTE: &str = "test-ping";

/// Sends one ping through each channel, and notes the results for [`results`].
pub fn run(id: String, screens: Screens) {
    let news = News { screens, ..News::new("test".into(), Kind::Done, Subject::Test) };
    let settings = Settings::current();
    let results: Vec<_> = std::thread::scope(|scope| {
        let try_one = |route: &Route| {
            let result = door::send(route, &news, Modes::default());
            outbox::note_result(route.name, &result);
            let outcome = match result {
                Ok(()) => Outcome::Sent(route.channel.advice(&news.screens).map(String::from)),
                Err(error) => Outcome::Failed(format!("{error:#}")),
            };
            (route.name.to_owned(), outcome)
        };
        let routes = settings.routes.iter();
        let threads: Vec<_> = routes.map(|route| scope.spawn(move || try_one(route))).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    log::failure(notes::update(NOTE, |all: &mut Vec<(String, Results)>| {
        all.push((id, Some(results)))
    }));
}

/// Takes the results of the test with this id, once they are there.
pub fn results(id: &str) -> anyhow::Result<Results> {
    notes::update(NOTE, |all: &mut Vec<(String, Results)>| {
        all.extract_if(.., |(known, _)| known == id).next()?.1
    })
}
