//! The columns that a filter reads.

use super::expr::Term;
use super::formula::struct_on_path;
use super::{Expr, Filter, Node, Question};
use crate::Schema;

impl Filter {
    /// Adds their positions, perhaps more than once. A name that is no column's is left for binding to refuse.
    pub(in crate::frame) fn list_columns(&self, schema: &Schema, out: &mut Vec<usize>) {
        match &self.node {
            Node::Test(test) => {
                test.0.list_columns(schema, out);
                if let Question::Compare(_, other) = &test.1 {
                    other.list_columns(schema, out);
                }
            }
            Node::Not(inner) => inner.list_columns(schema, out),
            Node::Join(_, parts) => parts.iter().for_each(|part| part.list_columns(schema, out)),
            Node::TooDeep => {}
        }
    }
}

impl Expr {
    fn list_columns(&self, schema: &Schema, out: &mut Vec<usize>) {
        match &self.term {
            Term::Name(name) => {
                out.extend(schema.position(name).or_else(|| Some(struct_on_path(schema.fields(), name)?.0)))
            }
            Term::Field(inner, _) | Term::Round(inner, _) => inner.list_columns(schema, out),
            Term::Chain(first, rest) => {
                first.list_columns(schema, out);
                rest.iter().for_each(|(_, operand)| operand.list_columns(schema, out));
            }
            Term::Literal(_) | Term::TooDeep => {}
        }
    }
}
