//! A session in words: its title and its detail.

use super::{DialogKind, Life, NO_AGENT, Outcome, Phase, Session, State, Task, TaskKind};
use super::{secrets, text};

impl Session {
    /// A copy with each text masked whole, so that a title or a sentence can safely be cut from it.
    pub fn masked(&self) -> Session {
        let mut copy = self.clone();
        let dialogs = copy.dialogs.iter_mut().flat_map(|dialog| {
            [&mut dialog.subject].into_iter().chain(&mut dialog.request).chain(&mut dialog.options)
        });
        let texts = [&mut copy.identity.project, &mut copy.turn.message]
            .into_iter()
            .chain(copy.name.iter_mut().chain(&mut copy.first_request))
            .chain(copy.tasks.iter_mut().map(|task| &mut task.what).chain(&mut copy.schedules))
            .chain(dialogs);
        texts.for_each(|text| *text = secrets::mask(text));
        copy
    }

    pub fn given_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.is_user_named)
    }

    /// The question that its reply ends with.
    pub fn question(&self) -> Option<String> {
        self.turn.asks.then(|| text::closing_question(&self.turn.message))?
    }

    pub fn title(&self) -> String {
        let folder =
            || Some(text::line(&self.identity.cwd.as_ref()?.file_name()?.to_string_lossy()));
        let id = || Some(text::line(self.identity.id.as_ref()?).chars().take(8).collect());
        let app = || self.identity.reporter.as_ref()?.app.clone();
        let named = self
            .name
            .clone()
            .or_else(app)
            .or_else(|| self.first_request.as_deref().map(text::first_words));
        named.or_else(folder).or_else(id).unwrap_or_default()
    }

    /// A name with nothing in it that the user or the agent wrote.
    pub fn project(&self) -> &str {
        if self.identity.project.is_empty() { &self.identity.agent } else { &self.identity.project }
    }

    /// What it waits for, or how it ended.
    pub fn detail(&self) -> String {
        let is_set_by_hand = self.identity.agent == NO_AGENT;
        match self.state() {
            _ if self.life == Life::Suspended => "suspended".into(),
            Some(State::NeedsYou) if self.has_failed() => self.turn.message.clone(),
            Some(State::NeedsYou) => self.waits_for("approve: "),
            Some(State::Idle) if self.turn.outcome == Some(Outcome::Paused) => {
                self.turn.message.clone()
            }
            Some(State::Working) if self.compacting => "compacting".into(),
            Some(State::Working) if self.phase != Phase::Turn => {
                labelled("background", self.jobs())
            }
            Some(State::Working | State::Idle) if is_set_by_hand => text::line(&self.turn.message),
            Some(State::Working) => {
                labelled("retrying", self.turn.retry.clone().unwrap_or_default())
            }
            None => String::new(),
            Some(state) => {
                let services = self.tasks.iter().filter(|task| task.service);
                let reply =
                    || self.question().unwrap_or_else(|| text::first_sentence(&self.turn.message));
                let parts = [
                    if state == State::Done { reply() } else { String::new() },
                    labelled("running", join(services.map(|task| task.what.clone()))),
                    labelled("scheduled", join(self.schedules.iter().cloned())),
                ];
                parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
            }
        }
    }

    /// What the hooks alone have said, for `doctor`.
    pub fn by_hooks(&self) -> &'static str {
        match (self.phase, self.turn.outcome) {
            _ if !self.dialogs.is_empty() => "at a dialog",
            (Phase::Turn, _) => "in a turn",
            (_, Some(Outcome::Done)) => "after a finished turn",
            (_, Some(Outcome::Failed)) => "after a failed turn",
            (_, Some(Outcome::Paused)) => "waiting for its usage limit to be reset",
            (Phase::Stopped, None) => "waiting for a background job",
            (_, None) => "at rest",
        }
    }

    pub fn has_failed(&self) -> bool {
        self.dialogs.is_empty() && self.turn.outcome == Some(Outcome::Failed)
    }

    /// Every open dialog, since nothing says which of several was answered.
    pub(super) fn waits_for(&self, approve: &str) -> String {
        let named = self.dialogs.iter().map(|dialog| match dialog.kind {
            DialogKind::Permission => format!("{approve}{}", dialog.subject),
            _ => dialog.subject.clone(),
        });
        Some(join(named)).filter(|all| !all.is_empty()).unwrap_or_else(|| "a dialog is open".into())
    }

    pub(super) fn jobs(&self) -> String {
        let team_works = self.team_works();
        let awaited =
            |task: &&Task| task.is_job() || (task.kind == TaskKind::Teammate && team_works);
        join(self.tasks.iter().filter(awaited).map(|task| task.what.clone()))
    }
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join("; ")
}

fn labelled(label: &str, text: String) -> String {
    if text.is_empty() { text } else { format!("{label}: {text}") }
}
