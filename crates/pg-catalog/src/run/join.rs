//! Makes the tuples of a `FROM` and `WHERE`.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Frame, Run, Tuple};
use crate::error::Result;
use crate::plan::{Expr, Scan, Step};
use crate::value::{Row, Value};

/// Rows by their keys. None has a null, since that equals nothing.
pub(super) type Index = HashMap<Row, Vec<Row>>;

impl Run<'_> {
    pub(super) fn join(&self, steps: &[Step], start: Tuple, frame: &Frame) -> Result<Vec<Tuple>> {
        self.catalog.budget.work(steps.len())?;
        let mut tuples = vec![start];
        for step in steps {
            for tuple in std::mem::take(&mut tuples) {
                match step {
                    Step::Filter(filter) if self.holds([filter], &frame.at(&tuple))? => {
                        tuples.push(tuple)
                    }
                    Step::Filter(_) => {}
                    Step::Scan(scan) => self.scan(scan, tuple, frame, &mut tuples)?,
                    Step::Optional(steps) => {
                        self.catalog.budget.work(tuple.len())?;
                        let found = self.nested(|| self.join(steps, tuple.clone(), frame))?;
                        tuples.extend(found.is_empty().then_some(tuple));
                        tuples.extend(found);
                    }
                }
            }
        }
        Ok(tuples)
    }

    fn scan(
        &self,
        scan: &Scan,
        mut tuple: Tuple,
        frame: &Frame,
        found: &mut Vec<Tuple>,
    ) -> Result<()> {
        let (all, index);
        let rows = if scan.keys.is_empty() {
            all = self.rows(&scan.source, &frame.at(&tuple))?;
            &all[..]
        } else {
            index = self.index(scan, frame)?;
            if index.is_empty() {
                return Ok(());
            }
            let probe = self.evals(&scan.probes, &frame.at(&tuple))?;
            index.get(&probe[..]).map_or(&[][..], Vec::as_slice)
        };
        for row in rows {
            tuple[scan.slot.index] = Some(row.clone());
            if self.holds(&scan.filters, &frame.at(&tuple))? {
                found.push(self.copy(&tuple)?);
            }
        }
        Ok(())
    }

    fn index(&self, scan: &Scan, frame: &Frame) -> Result<Rc<Index>> {
        if let Some(index) = self.indexes.borrow().get(&(scan as _)) {
            return Ok(index.clone());
        }
        let mut index = Index::new();
        let mut tuple = vec![None; scan.slot.index + 1];
        for row in self.rows(&scan.source, frame)?.iter() {
            tuple[scan.slot.index] = Some(row.clone());
            let key = self.row(&scan.keys, &frame.at(&tuple))?;
            if !key.iter().any(Value::is_null) {
                index.entry(key).or_default().push(row.clone());
            }
        }
        Ok(self.indexes.borrow_mut().entry(scan).or_insert(index.into()).clone())
    }

    pub(super) fn holds<'e>(
        &self,
        conditions: impl IntoIterator<Item = &'e Expr>,
        frame: &Frame,
    ) -> Result<bool> {
        for condition in conditions {
            if !self.eval(condition, frame)?.is_true() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn copy(&self, tuple: &Tuple) -> Result<Tuple> {
        self.catalog.budget.allocate(2 * size_of::<Tuple>() + size_of_val(&tuple[..]))?;
        Ok(tuple.clone())
    }
}
