//! Checks values against what a field's note says of them.

use std::ops::Range;

use super::Column;
use crate::types::descriptions::Subtype;
use crate::{Field, Result};

impl Column {
    /// Refuses values that would mean something else to the readers of `field`.
    pub(super) fn check_meaning(&self, field: &Field) -> Result<()> {
        field.check_takes(self.field())?;
        match field.subtype() {
            Some(subtype) if self.field().subtype() != Some(subtype) => {
                self.check_subtype(0..self.len(), subtype, field)
            }
            _ => Ok(()),
        }
    }

    /// Refuses the first value of some whole row groups that, as a value of `field`, lies outside the subtype.
    pub(crate) fn check_subtype(&self, rows: Range<u64>, subtype: Subtype, field: &Field) -> Result<()> {
        for rows in self.layout().overlaps(rows).map(|(group, _)| self.layout().rows(group)) {
            for (value, row) in self.read(rows.clone())?.values()?.into_iter().zip(rows) {
                let checked = value.into_type(field.dtype()).and_then(|value| subtype.check(&value));
                checked.map_err(|error| error.at_row(row))?;
            }
        }
        Ok(())
    }
}
