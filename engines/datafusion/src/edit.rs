//! `UPDATE` and `DELETE`. The scan finds the rows as far as it can, and DataFusion evaluates all the rest.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{cast, concat_batches, filter, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, not_impl_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use newchunk::interop::arrow::{ToArrow, column_from_arrays};
use newchunk::{Column, Transaction};

use crate::commit::{Caller, commit};
use crate::source::Source;
use crate::{external, filters};

/// A statement that runs when its one partition is read, and gives the number of rows that it matched.
#[derive(Clone)]
pub struct Edit {
    source: Source,
    /// The columns that the predicates and the assignments use, which their physical forms refer to.
    columns: SchemaRef,
    predicates: Vec<(Expr, Arc<dyn PhysicalExpr>)>,
    /// Absent in a `DELETE`.
    assignments: Option<Vec<(Field, Arc<dyn PhysicalExpr>)>>,
    output: SchemaRef,
}

/// New values for some rows: the arrays of each assignment.
struct Changes {
    rows: Vec<u64>,
    values: Vec<Vec<ArrayRef>>,
}

impl Edit {
    pub fn plan(
        source: &Source,
        session: &dyn Session,
        predicates: Vec<Expr>,
        assignments: Option<Vec<(String, Expr)>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let expressions = predicates.iter().chain(assignments.iter().flatten().map(|(_, value)| value));
        // DataFusion computes a repeated part in a step of its own, which it then does not hand over.
        if expressions.clone().flat_map(Expr::column_refs).any(|column| column.name.starts_with("__common_expr")) {
            return not_impl_err!(
                "a statement that repeats an expression needs \
                 SessionContext::remove_optimizer_rule(\"common_sub_expression_eliminate\")"
            );
        }
        let columns = Arc::new(source.columns_of(expressions));
        let names = DFSchema::try_from(columns.clone())?;
        let physical = |expression: &Expr| session.create_physical_expr(expression.clone(), &names);
        // A null where none may be is for the store to refuse, by the column's name.
        let target = |name: &str| source.schema.field_with_name(name).map(|field| field.clone().with_nullable(true));
        let assignment = |(name, value): &(String, Expr)| Ok((target(name)?, physical(value)?));
        let output = Arc::new(Schema::new(vec![Field::new("count", DataType::UInt64, false)]));
        let edit = Self {
            source: source.clone(),
            predicates: predicates.iter().map(|each| Ok((each.clone(), physical(each)?))).collect::<Result<_>>()?,
            assignments: assignments.map(|all| all.iter().map(assignment).collect::<Result<_>>()).transpose()?,
            columns,
            output: output.clone(),
        };
        Ok(Arc::new(StreamingTableExec::try_new(output, vec![Arc::new(edit)], None, [], false, None)?))
    }

    fn apply(&self, table: &mut Transaction, caller: &Caller) -> Result<u64> {
        let before = table.table().map_err(external)?;
        let reader = self.source.reader(before.scan(), &self.columns).map_err(external)?;
        let (mut scan, mut untested) = (before.scan(), Vec::new());
        for (predicate, physical) in &self.predicates {
            let is_exact;
            (scan, is_exact) = filters::narrowed(scan, &self.source.schema, predicate);
            untested.extend((!is_exact).then_some(physical));
        }
        let assignments = self.assignments.as_deref().unwrap_or_default();
        let mut changes = Changes { rows: Vec::new(), values: vec![Vec::new(); assignments.len()] };
        // Keys must differ after each write, so `set id = id + 1` has to be written at once.
        let key = before.key();
        let moved_parts = assignments.iter().filter(|(field, _)| key.contains(&field.name().as_str())).count();
        let mut count = 0;
        // From the end, so that a deletion moves no row that is still to come.
        for group in scan.partitions(usize::MAX).map_err(external)?.iter().rev() {
            caller.check()?;
            let rows = group.scan().row_numbers().map_err(external)?;
            if rows.is_empty() {
                continue;
            }
            if self.assignments.is_none() && untested.is_empty() {
                count += table.delete(&rows).map_err(external)?;
                continue;
            }
            let (rows, old) = matching(&reader, rows, &untested)?;
            count += rows.len() as u64;
            if self.assignments.is_none() {
                table.delete(&rows).map_err(external)?;
            } else if !rows.is_empty() {
                for ((field, value), arrays) in assignments.iter().zip(&mut changes.values) {
                    arrays.push(cast(&value.evaluate(&old)?.into_array(rows.len())?, field.data_type())?);
                }
                changes.rows.extend(rows);
                if moved_parts == 0 {
                    self.write(table, &mut changes).map_err(external)?;
                }
            }
        }
        if changes.rows.is_empty() {
            return Ok(count);
        }
        if moved_parts > 1 {
            // Between the writes of two of its columns a key may repeat, so it is declared again after both.
            table.set_key(&[]).map_err(external)?;
            self.write(table, &mut changes).and_then(|()| table.set_key(&key)).map_err(external)?;
        } else {
            self.write(table, &mut changes).map_err(external)?;
        }
        Ok(count)
    }

    fn write(&self, table: &mut Transaction, changes: &mut Changes) -> newchunk::Result<()> {
        let rows = std::mem::take(&mut changes.rows);
        for ((field, _), arrays) in self.assignments.iter().flatten().zip(&mut changes.values) {
            let values: Column = column_from_arrays(field, &std::mem::take(arrays), table.compression())?;
            table.set_values(field.name(), &rows, &values)?;
        }
        Ok(())
    }
}

/// Those of some rows that pass every test, and their values. A test never sees a row that an earlier one has failed.
fn matching(reader: &ToArrow, rows: Vec<u64>, tests: &[&Arc<dyn PhysicalExpr>]) -> Result<(Vec<u64>, RecordBatch)> {
    let batches = reader.take(&rows).map_err(external)?;
    let mut values = match &batches[..] {
        [only] => only.clone(),
        several => concat_batches(reader.schema(), several)?,
    };
    let mut rows: ArrayRef = Arc::new(UInt64Array::from(rows));
    for test in tests {
        let passes = cast(&test.evaluate(&values)?.into_array(rows.len())?, &DataType::Boolean)?;
        (rows, values) = (filter(&rows, passes.as_boolean())?, filter_record_batch(&values, passes.as_boolean())?);
    }
    Ok((rows.as_primitive::<UInt64Type>().values().to_vec(), values))
}

impl PartitionStream for Edit {
    fn schema(&self) -> &SchemaRef {
        &self.output
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (edit, output) = (self.clone(), self.output.clone());
        let count = async move {
            let count = commit(edit.source.clone(), move |table, caller| edit.apply(table, caller)).await?;
            Ok(RecordBatch::try_new(output, vec![Arc::new(UInt64Array::from(vec![count]))])?)
        };
        Box::pin(RecordBatchStreamAdapter::new(self.output.clone(), futures::stream::once(count)))
    }
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Edit").field("store", &self.source.store).finish_non_exhaustive()
    }
}
