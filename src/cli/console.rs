//! Data to standard output; messages and progress to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::{Outcome, interrupt};
use crate::interop::{Event, Observer};
use crate::terminal::escape;
use crate::{Error, Registry, StorageOptions, StoreOptions, is_url};

const BAR_STEPS: u64 = 1_000;

#[derive(Clone)]
pub(super) struct Console {
    quiet: bool,
    mapped: bool,
    registry: Registry,
    storage: StorageOptions,
    table: Option<String>,
    message: Option<String>,
}

impl Console {
    pub fn new(quiet: bool, mapped: bool, registry: Registry, storage: StorageOptions) -> Self {
        Self { quiet, mapped, registry, storage, table: None, message: None }
    }

    /// Adds the table that the command is for, and the message for its commit.
    pub fn with_target(self, table: Option<String>, message: Option<String>) -> Self {
        Self { table, message, ..self }
    }

    pub fn table(&self) -> Option<&str> {
        self.table.as_deref()
    }

    /// The codecs of the program that runs the command.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn storage(&self) -> &StorageOptions {
        &self.storage
    }

    /// Whether anything is where a store is to be written. If that cannot be told, opening it says why.
    pub fn exists(&self, store: &Path) -> bool {
        let is_absent = |error| matches!(error, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound);
        if is_url(store) { !self.store_options().open(store).is_err_and(is_absent) } else { store.exists() }
    }

    pub fn len_of(&self, store: &Path) -> Outcome<u64> {
        Ok(if is_url(store) {
            self.store_options().open(store)?.snapshot().file_len()
        } else {
            store.metadata()?.len()
        })
    }

    /// What the flags of every command say about opening a store.
    pub fn store_options(&self) -> StoreOptions {
        let options =
            StoreOptions::new().mapped(self.mapped).registry(self.registry.clone()).storage(self.storage.clone());
        self.table.iter().fold(self.message.iter().fold(options, StoreOptions::message), StoreOptions::table)
    }

    pub fn print(&self, data: impl Display) -> Outcome {
        let mut out = BufWriter::new(io::stdout().lock());
        write!(out, "{data}")?;
        Ok(out.flush()?)
    }

    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            // The work is done whether or not anyone hears of it.
            let _ = writeln!(io::stderr(), "{}", escape(&message.to_string()));
        }
    }

    /// A progress bar, which shows only on a terminal and goes when its last clone is dropped.
    pub fn progress(&self, label: &'static str) -> Progress {
        let is_shown = !self.quiet && io::stderr().is_terminal();
        let target = if is_shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(None, target).with_prefix(label).with_finish(ProgressFinish::AndClear);
        bar.set_style(style("{prefix} {spinner} {elapsed}"));
        if is_shown {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Progress { bar, console: self.clone() }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// A spinner, which turns into a bar once the size of the work is known.
#[derive(Clone)]
pub(super) struct Progress {
    bar: ProgressBar,
    console: Console,
}

impl Progress {
    pub fn set(&self, fraction: f64) {
        if self.bar.length().is_none() {
            self.bar.set_length(BAR_STEPS);
            self.bar.set_style(style("{prefix} {bar:30} {percent:>3}% {elapsed}"));
        }
        self.bar.set_position((fraction * BAR_STEPS as f64) as u64);
    }

    /// Moves the bar as an import, export or bench goes on, prints its notices, and stops it on Ctrl-C.
    pub fn observer(&self) -> Observer {
        interrupt::defer();
        let progress = self.clone();
        Observer::new(move |event| {
            match event {
                Event::Progress { fraction: Some(fraction), .. } => progress.set(fraction),
                Event::Notice(notice) => progress.bar.suspend(|| progress.console.note(notice)),
                _ => {}
            }
            interrupt::check()
        })
    }

    /// Options for a store whose long work moves the bar, and stops on Ctrl-C.
    pub fn store_options(&self) -> StoreOptions {
        interrupt::defer();
        let progress = self.clone();
        self.console.store_options().progress(move |work| {
            progress.set(work.done() as f64 / work.total().max(1) as f64);
            interrupt::check()
        })
    }

    /// Takes the bar away and says what was done.
    pub fn finish(&self, message: impl Display) {
        self.clear();
        self.console.note(message);
    }

    /// Takes the bar away and prints a result.
    pub fn print(&self, data: impl Display) -> Outcome {
        self.clear();
        self.console.print(data)
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
