//! CSV, TSV and JSON Lines, through `import` and `export`.

mod bad_input;
mod export;
mod inference;
mod json_lines;
mod layout;
mod stores;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use newchunk::interop::{Event, ImportOptions, Input, Observer, TextOptions, read_frame};
use newchunk::{Error, Frame, Value};
use tempfile::TempDir;

/// A folder of files, and the notices that reading them gave.
struct Desk {
    folder: TempDir,
    options: ImportOptions,
    notices: Arc<Mutex<String>>,
}

impl Desk {
    fn new() -> Self {
        let (mut options, notices) = (ImportOptions::default(), Arc::<Mutex<String>>::default());
        let heard = notices.clone();
        options.observer = Some(Observer::new(move |event| {
            if let Event::Notice(notice) = event {
                heard.lock().unwrap().extend([notice, "\n"]);
            }
            Ok(())
        }));
        Self { folder: TempDir::new().unwrap(), options, notices }
    }

    fn with(set: impl FnOnce(&mut TextOptions)) -> Self {
        let mut desk = Self::new();
        set(&mut desk.options.text);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> Input {
        fs::write(self.path(name), bytes).unwrap();
        Input::Path(self.path(name))
    }

    fn read(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<Frame, Error> {
        read_frame(&[self.file(name, bytes)], &self.options)
    }

    #[track_caller]
    fn csv(&self, bytes: impl AsRef<[u8]>) -> String {
        outline(&self.read("t.csv", bytes).unwrap())
    }

    #[track_caller]
    fn assert_said(&self, words: &str) {
        let notices = self.notices.lock().unwrap().clone();
        assert!(notices.contains(words), "{words:?} is not in {notices:?}");
    }
}

/// Each column as `name: type = values`, with text in quotes.
fn outline(frame: &Frame) -> String {
    let shown = |value: &Value| if let Value::Utf8(text) = value { format!("{text:?}") } else { value.to_string() };
    let columns = frame.schema().fields().iter().map(|field| {
        let values = frame.column(field.name()).unwrap().values().unwrap();
        format!("{}: {} = {}", field.name(), field.dtype(), values.iter().map(shown).collect::<Vec<_>>().join(", "))
    });
    columns.collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn csv(bytes: impl AsRef<[u8]>) -> String {
    Desk::new().csv(bytes)
}

/// Rows that fill more than the first block, from which the types are guessed.
fn filler(row: impl Fn(usize, &str) -> String) -> String {
    let padding = "x".repeat(1000);
    (0..FILLER_ROWS).map(|number| row(number, &padding)).collect()
}

const FILLER_ROWS: usize = 2500;
