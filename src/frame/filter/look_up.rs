//! The part of a filter that indexes can answer.

use half::{bf16, f16};

use super::matcher::{Matcher, Set};
use super::{Join, Predicate};
use crate::DType;
use crate::Result;
use crate::cache::Held;
use crate::frame::PieceSource;
use crate::frame::index::{hash_part, short};

/// With more values than this, testing every row of a group is about as quick.
const MAX_SOUGHT: usize = 1 << 17;

/// A condition that every row of a filter meets.
pub(in crate::frame) enum LookUp {
    /// The columns of an index have one of these hashes, which ascend.
    Among {
        columns: Vec<usize>,
        hashes: Vec<u32>,
    },
    Any(Vec<LookUp>),
}

impl LookUp {
    /// With `is_hint`, it must hold for the rows that another engine would keep, too.
    pub(in crate::frame) fn of(predicate: &Predicate, source: &dyn PieceSource, is_hint: bool) -> Option<Self> {
        if source.indexes().is_empty() {
            return None;
        }
        if let Predicate::Join(Join::Or, parts) = predicate {
            return parts.iter().map(|part| Self::of(part, source, is_hint)).collect::<Option<_>>().map(Self::Any);
        }
        let mut required = Vec::new();
        predicate.add_required(&mut required);
        let values_of = |column: usize| required.iter().find_map(|part| part.sought_in(column, source, is_hint));
        let by_index = source.indexes().iter().find_map(|columns| {
            let mut hashes = vec![0];
            for &column in columns {
                let values = values_of(column).filter(|values| values.len() * hashes.len() <= MAX_SOUGHT)?;
                let dtype = source.schema().fields()[column].dtype();
                let continued = |&earlier: &u64| values.iter().map(move |value| hash_part(earlier, dtype, value));
                hashes = hashes.iter().flat_map(continued).collect();
            }
            let mut hashes = Vec::from_iter(hashes.into_iter().map(short));
            hashes.sort_unstable();
            Some(Self::Among { columns: columns.to_vec(), hashes })
        });
        let mut choices = required.iter().filter(|part| matches!(part, Predicate::Join(Join::Or, _)));
        by_index.or_else(|| choices.find_map(|choice| Self::of(choice, source, is_hint)))
    }

    /// For a remote table, fetches what [`LookUp::candidates`] reads for these groups.
    pub(in crate::frame) fn fetch(
        &self,
        source: &dyn PieceSource,
        groups: &[usize],
        held: &mut Vec<Held>,
    ) -> Result<()> {
        match self {
            Self::Among { columns, hashes } => {
                source.fetch_candidates(columns, groups, hashes).map(|new| held.extend(new))
            }
            Self::Any(parts) => parts.iter().try_for_each(|part| part.fetch(source, groups, held)),
        }
    }

    /// Stored rows of a group, among which are all that meet the condition. `None` if any may.
    pub(in crate::frame) fn candidates(&self, source: &dyn PieceSource, group: usize) -> Option<Vec<u32>> {
        match self {
            Self::Among { columns, hashes } => source.candidates(columns, group, hashes),
            Self::Any(parts) => parts
                .iter()
                .map(|part| part.candidates(source, group))
                .collect::<Option<Vec<_>>>()
                .map(|rows| rows.concat()),
        }
    }
}

impl Predicate {
    /// Lists the parts that must all be true.
    fn add_required<'a>(&'a self, required: &mut Vec<&'a Self>) {
        match self {
            Self::Join(Join::And, parts) => parts.iter().for_each(|part| part.add_required(required)),
            _ => required.push(self),
        }
    }

    /// If this is a test that only some values of a column pass, those, as an index hashes them.
    fn sought_in(&self, wanted: usize, source: &dyn PieceSource, is_hint: bool) -> Option<Vec<Vec<u8>>> {
        let Self::Test { column, test, negated: false, engines_differ } = self else { return None };
        let dtype = source.schema().fields()[*column].dtype();
        if *column != wanted || (is_hint && (*engines_differ || dtype.is_float())) {
            return None;
        }
        match test {
            // A number that the type cannot hold becomes another, which only adds candidates.
            Matcher::Integers(set) => {
                let width = dtype.width()?;
                Some(set.points()?.iter().map(|point| point.to_le_bytes()[..width].to_vec()).collect())
            }
            Matcher::Floats(set) => Some(set.points()?.iter().map(|&point| float_bytes(point, dtype)).collect()),
            Matcher::BytePoints(points) => Some(points.clone()),
            Matcher::Codes(passes) => {
                let labels = source.labels(*column).ok()?;
                let passing = labels.iter().zip(passes).filter(|(_, passes)| **passes);
                Some(passing.map(|(label, _)| label.into()).take(MAX_SOUGHT + 1).collect())
            }
            Matcher::Values(values) => values.iter().map(|value| value.as_bytes().map(Vec::from)).collect(),
            _ => None,
        }
    }
}

impl<T: PartialEq> Set<T> {
    fn points(&self) -> Option<&[T]> {
        match self {
            Self::Range(low, high) => (low == high).then_some(std::slice::from_ref(low)),
            Self::Points(points) => Some(points),
        }
    }
}

fn float_bytes(value: f64, dtype: &DType) -> Vec<u8> {
    match dtype {
        DType::F16 => f16::from_f64(value).to_le_bytes().into(),
        DType::BF16 => bf16::from_f64(value).to_le_bytes().into(),
        DType::F32 => (value as f32).to_le_bytes().into(),
        _ => value.to_le_bytes().into(),
    }
}
