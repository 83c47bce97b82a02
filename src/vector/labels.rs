//! The labels of a categorical column.

use std::sync::Arc;

use newchunk_codecs::internal::RaceCell;

use super::{Data, Vector, span};
use crate::limits::MAX_BATCH_BYTES;
use crate::types::positions::Positions;
use crate::{DType, Error, Result};

/// So few labels are quicker to compare one by one than to look up by a hash.
const MAX_UNHASHED_LABELS: usize = 8;

/// A list of labels that only grows. A label's code is its position.
///
/// Every snapshot holds a clone, so the list is kept in runs that clones share. A run that is shared is left as it is,
/// and short runs are merged until each is less than half of the one before. So there are few, and a label is copied
/// only a logarithmic number of times.
#[derive(Debug, Clone, Default)]
pub(crate) struct Labels(Arc<Vec<Arc<Run>>>);

#[derive(Debug)]
struct Run {
    /// The code of the first label.
    first: u32,
    offsets: Vec<u32>,
    text: String,
    /// Built on the first look-up, which reads never need.
    positions: RaceCell<Positions>,
}

impl Run {
    fn new<'a>(first: usize, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let mut run = Self { first: first as u32, offsets: vec![0], text: String::new(), positions: RaceCell::new() };
        labels.into_iter().for_each(|label| run.push(label));
        run
    }

    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        self.offsets.windows(2).map(|ends| &self.text[ends[0] as usize..ends[1] as usize])
    }

    fn code(&self, label: &str) -> Option<u32> {
        let item = |at| bytes_at(&self.text, &self.offsets, at);
        if self.len() <= MAX_UNHASHED_LABELS {
            return (0..self.len() as u32).find(|&at| item(at) == label.as_bytes()).map(|at| self.first + at);
        }
        let positions = self.positions.get_or_init(|| {
            let mut positions = Positions::with_capacity(self.len());
            (0..self.len() as u32).for_each(|at| _ = positions.insert(at, item));
            positions
        });
        positions.get(label.as_bytes(), item).map(|at| self.first + at)
    }

    fn push(&mut self, label: &str) {
        let at = self.len() as u32;
        self.text.push_str(label);
        self.offsets.push(self.text.len() as u32);
        if let Some(positions) = self.positions.get_mut() {
            positions.insert(at, |at| bytes_at(&self.text, &self.offsets, at));
        }
    }

    fn is_start_of(&self, other: &Self) -> bool {
        other.offsets.starts_with(&self.offsets) && other.text.starts_with(&self.text)
    }
}

fn bytes_at<'a>(text: &'a str, offsets: &[u32], at: u32) -> &'a [u8] {
    &text.as_bytes()[span(offsets, at as usize..at as usize + 1)]
}

fn check_size(labels: usize, text_bytes: usize) -> Result<()> {
    Error::check_limit("the size of a column's labels", text_bytes + 4 * labels, MAX_BATCH_BYTES)
}

impl Labels {
    /// From text values, which may repeat.
    pub(crate) fn from_texts(texts: &Vector<'_>) -> Result<Self> {
        let Data::Bytes { offsets, data } = &texts.data else {
            return Err(Error::wrong_type(DType::Utf8, &texts.dtype));
        };
        let (offsets, not_text) = (&offsets[..=texts.len], || Error::invalid("a label is not UTF-8"));
        let text = simdutf8::basic::from_utf8(&data[span(offsets, 0..texts.len)]).map_err(|_| not_text())?;
        check_size(texts.len, text.len())?;
        let offsets = Vec::from_iter(offsets.iter().map(|offset| offset - offsets[0]));
        if !text.is_ascii() && !offsets.iter().all(|&offset| text.is_char_boundary(offset as usize)) {
            return Err(not_text());
        }
        let run = Run { first: 0, offsets, text: text.to_owned(), positions: RaceCell::new() };
        Ok(Self(Arc::new(vec![Arc::new(run)])))
    }

    /// The labels from code `first` on, as text.
    pub(crate) fn texts_from(&self, first: usize) -> Result<Vector<'static>> {
        let labels = (first..self.len()).map(|code| self.get(code as u32)).collect::<Result<Vec<_>>>()?;
        Ok(owned_vector(Run::new(first, labels)))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.last().map_or(0, |run| run.first as usize + run.len())
    }

    pub(crate) fn get(&self, code: u32) -> Result<&str> {
        // The first run is the longest.
        let label = self.0.iter().find_map(|run| {
            let at = (code - run.first) as usize;
            run.offsets.get(at..at + 2).map(|ends| &run.text[ends[0] as usize..ends[1] as usize])
        });
        label.ok_or_else(|| Error::corrupt(format_args!("the code {code} has no label")))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|run| run.iter())
    }

    /// All the labels, which are copied if they lie in several runs.
    pub(crate) fn as_vector(&self) -> Vector<'_> {
        let [run] = &self.0[..] else { return owned_vector(Run::new(0, self.iter())) };
        Vector::of_strings(&DType::Utf8, &run.offsets[..], run.text.as_bytes())
    }

    pub(crate) fn code(&self, label: &str) -> Option<u32> {
        self.0.iter().find_map(|run| run.code(label))
    }

    /// The code of a label, which is appended if it is new.
    pub(crate) fn intern(&mut self, label: &str) -> Result<u32> {
        self.code(label).map_or_else(|| self.push(label), Ok)
    }

    fn push(&mut self, label: &str) -> Result<u32> {
        let code = self.len();
        check_size(code + 1, self.0.iter().map(|run| run.text.len()).sum::<usize>() + label.len())?;
        let runs = Arc::make_mut(&mut self.0);
        if let Some(last) = runs.last_mut().and_then(Arc::get_mut) {
            last.push(label);
            return Ok(code as u32);
        }
        while let [.., before, last] = &runs[..]
            && before.len() <= 2 * last.len()
        {
            let merged = Run::new(before.first as usize, before.iter().chain(last.iter()));
            runs.truncate(runs.len() - 2);
            runs.push(Arc::new(merged));
        }
        runs.push(Arc::new(Run::new(code, [label])));
        Ok(code as u32)
    }

    /// Appends the labels of `other` that are new. Returns the code here of each code there, unless they all agree.
    pub(crate) fn adopt(&mut self, other: &Self) -> Result<Option<Vec<u32>>> {
        if self.same(other) {
            return Ok(None);
        }
        let shared = self.shared_start(other);
        let later = (shared..other.len()).map(|code| self.intern(other.get(code as u32)?));
        let (later, shared) = (later.collect::<Result<Vec<u32>>>()?, shared as u32);
        if !later.iter().copied().eq(shared..other.len() as u32) {
            return Ok(Some((0..shared).chain(later).collect()));
        }
        if self.len() == other.len() {
            // Sharing the list makes the next call free.
            *self = other.clone();
        }
        Ok(None)
    }

    /// How many labels both lists start with. Data that was read from a table mostly comes back with its labels, and
    /// comparing them is far quicker than looking each one up.
    fn shared_start(&self, other: &Self) -> usize {
        let known = match (self.0.first(), other.0.first()) {
            (Some(ours), Some(theirs)) if Arc::ptr_eq(ours, theirs) || ours.is_start_of(theirs) => ours.len(),
            (Some(ours), Some(theirs)) if theirs.is_start_of(ours) => theirs.len(),
            _ => 0,
        };
        let is_shared = |&code: &usize| self.get(code as u32).ok() == other.get(code as u32).ok();
        known + (known..self.len().min(other.len())).take_while(is_shared).count()
    }

    /// Whether both are clones of one list.
    pub(crate) fn same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

fn owned_vector(run: Run) -> Vector<'static> {
    Vector::of_strings(&DType::Utf8, run.offsets, run.text.into_bytes())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn growing_beside_clones_shares_most_labels_and_changes_no_clone() {
        let (mut labels, mut clones) = (Labels::default(), Vec::new());
        for number in 0..3000u32 {
            assert_eq!(labels.intern(&number.to_string()).unwrap(), number);
            if number % 7 < 3 {
                clones.push(labels.clone());
            }
            assert!(labels.0.len() <= 14);
        }
        let copies: HashMap<_, _> =
            clones.iter().flat_map(|clone| clone.0.iter()).map(|run| (Arc::as_ptr(run), run.len())).collect();
        assert!(copies.values().sum::<usize>() < 3000 * 14);
        for clone in clones.iter().step_by(97) {
            let expected: Vec<String> = (0..clone.len()).map(|number| number.to_string()).collect();
            assert!(clone.iter().eq(&expected));
            assert!(expected.iter().zip(0..).all(|(label, code)| clone.code(label) == Some(code)));
            assert!(expected.iter().zip(0..).all(|(label, code)| clone.get(code).unwrap() == label));
            assert_eq!(clone.as_vector().bytes_at(clone.len() - 1), expected[clone.len() - 1].as_bytes());
            assert!(clone.get(clone.len() as u32).is_err() && clone.code(&clone.len().to_string()).is_none());
        }
    }
}
