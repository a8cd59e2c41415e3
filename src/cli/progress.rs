//! The progress bar, which shows only on a terminal.

use std::sync::{Arc, Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use rowhouse::{Progress, Stage};
use rowhouse_service::jobs::Requester;

/// Is cleared away when it is dropped.
pub(super) struct Bar(ProgressBar);

impl Bar {
    pub(super) fn new() -> Self {
        Self(ProgressBar::no_length())
    }

    /// For a job that needs nothing else of the command.
    pub(super) fn requester<'a>(&self) -> Requester<'a> {
        Requester { watch: Some(self.watcher()), ..Requester::default() }
    }

    pub(super) fn watcher(&self) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let bar = self.0.clone();
        let shown = Mutex::new(None);
        Arc::new(move |progress| {
            let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
            if shown.replace(progress.stage) != Some(progress.stage) {
                bar.set_style(style(progress));
                bar.reset();
            }
            progress.total.into_iter().for_each(|total| bar.set_length(total));
            bar.set_position(progress.done);
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn style(progress: Progress) -> ProgressStyle {
    let (verb, amount) = match progress.stage {
        Stage::Surveying => ("Surveying", "{bytes}"),
        Stage::Reading => ("Reading", "{bytes}"),
        Stage::Scanning => ("Reading", ""),
        Stage::Transferring => ("Copying", ""),
        Stage::Comparing => ("Verifying", ""),
        Stage::Checking => ("Checking", "{human_pos} records"),
        Stage::CatchingUp => ("Catching up", "{human_pos} rows"),
        Stage::Copying => ("Copying", "{human_pos} records"),
        _ => ("Writing", "{human_pos} records"),
    };
    let gauge = if progress.total.is_some() { "{bar:40} {percent:>3}%" } else { "{spinner}" };
    ProgressStyle::with_template(&format!("{verb:<9} {gauge} {amount}"))
        .expect("the template is valid")
}
