//! Turns what a scan reads into Arrow's batches: whole grids column by column, and the rest record by record.

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use rowhouse_design::{ColumnLayout, Decoded, Decoder, Design, DesignExpiry, Field, LastNumber};
use rowhouse_model::{Grid, TableName};
use rowhouse_table::Resources;
use rowhouse_types::Value;

use super::Rules;
use super::builder::Builder;
use super::columns::data_type;
use super::memory::memory_of;
use super::run::Run;
use super::source::Part;
use super::width::Made;
use crate::scan::{Consumer, QueryError, Reader};

type Result<T> = std::result::Result<T, QueryError>;

pub(super) type Batch = RecordBatch;

/// A batch ends at so many bytes, or at this share of a thread's memory. Fewer batches mean fewer
/// threads to wake.
const BATCH_BYTES: usize = 512 << 10;
const MEMORY_SHARE: usize = 64;
/// A server's keyed calls are let go first after so many rows.
const ROWS_A_TURN: usize = 512;

pub(super) struct Batcher<'a> {
    design: &'a Design,
    now: i64,
    schema: SchemaRef,
    /// The schema's columns, and then any other field that a grid must be asked for.
    columns: Vec<(Part, Builder)>,
    rows: usize,
    max_bytes: usize,
    made: Made,
    place: i64,
    grids: Option<Grids>,
    resources: &'a Resources,
    run: &'a Run,
    /// Says whether more is wanted.
    send: &'a mut dyn FnMut(Batch) -> bool,
    is_closed: bool,
}

/// How grids are read. The places are among the batcher's columns.
struct Grids {
    decoder: Decoder,
    /// No key can fail to fit, so only those parts are looked at that hold a wanted field.
    trusts_keys: bool,
    in_key: Vec<(usize, usize)>,
    in_cells: Vec<(usize, Field, rowhouse_model::Bytes, bool)>,
    /// The last wanted part of the key and its place, if that can be read by itself.
    number: Option<(LastNumber, usize)>,
    start: Vec<u8>,
}

impl<'a> Batcher<'a> {
    pub(super) fn new(
        reader: &Reader<'a>,
        parts: &[Part],
        schema: SchemaRef,
        trusts_keys: bool,
        resources: &'a Resources,
        run: &'a Run,
        send: &'a mut dyn FnMut(Batch) -> bool,
    ) -> Self {
        let design = reader.design;
        let builders = schema.fields().iter().map(|field| Builder::new(field.data_type()));
        let mut columns = Vec::from_iter(parts.iter().copied().zip(builders));
        let needs_records = parts.iter().any(|part| matches!(part, Part::RowKey | Part::Unique));
        let grids = reader.decoder.columns().filter(|_| !needs_records).map(
            |ColumnLayout { in_key, in_cells }| {
                let mut place_of = |field: &Field| {
                    let part = Part::Field(field.index());
                    columns.iter().position(|(own, _)| *own == part).unwrap_or_else(|| {
                        columns.push((
                            part,
                            Builder::new(&data_type(field.ty(), field.zone(), Rules::Plain)),
                        ));
                        columns.len() - 1
                    })
                };
                let number = reader.decoder.last_number().filter(|_| trusts_keys);
                Grids {
                    number: number.map(|it| (it, place_of(&design.fields()[it.field]))),
                    decoder: reader.decoder.clone(),
                    trusts_keys,
                    in_key: in_key
                        .into_iter()
                        .map(|at| (place_of(&design.fields()[at]), at))
                        .collect(),
                    in_cells: in_cells
                        .into_iter()
                        .map(|(field, name, needs)| (place_of(&field), field, name, needs))
                        .collect(),
                    start: Vec::new(),
                }
            },
        );
        let now = reader.plan.now;
        Batcher {
            design,
            now,
            schema,
            columns,
            rows: 0,
            max_bytes: BATCH_BYTES.min(memory_of(resources) / resources.threads / MEMORY_SHARE),
            made: Made::default(),
            place: 0,
            grids,
            resources,
            run,
            send,
            is_closed: false,
        }
    }

    pub(super) fn begin_piece(&mut self, number: usize) {
        self.place = (number as i64) << 40;
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        self.made.rows += self.rows;
        self.made.bytes += self.bytes();
        self.run.width.check(&mut self.made)?;
        let options =
            RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.rows)));
        let arrays = self.columns.iter_mut().map(|(_, builder)| builder.finish());
        let batch =
            arrays.collect::<datafusion::common::Result<Vec<_>>>().and_then(|mut arrays| {
                arrays.truncate(self.schema.fields().len());
                Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
            });
        self.is_closed |=
            !(self.send)(batch.map_err(|error| QueryError::Compute(error.to_string()))?);
        Ok(())
    }

    #[inline]
    fn added(&mut self, rows: usize) -> Result<()> {
        if self.rows % ROWS_A_TURN + rows >= ROWS_A_TURN {
            self.resources.give_way();
        }
        self.rows += rows;
        self.place += rows as i64;
        if self.bytes().max(self.rows) >= self.max_bytes { self.flush() } else { Ok(()) }
    }

    #[inline]
    fn bytes(&self) -> usize {
        self.columns.iter().map(|(_, builder)| builder.bytes()).sum()
    }

    /// Whether no record of a grid, which has just been added, has expired.
    fn all_live(&self, grid: &dyn Grid) -> bool {
        let Some(ttl_ms) = self.design.ttl_ms() else { return true };
        let earliest = match self.design.time_field().map(|field| Part::Field(field.index())) {
            Some(time) => self.columns.iter().find(|it| it.0 == time).and_then(|(_, times)| {
                times
                    .earliest(self.rows)
                    .filter(|_| times.absent.iter().all(|&at| (at as usize) < self.rows))
            }),
            None => Some(grid.oldest()),
        };
        earliest.is_some_and(|earliest| earliest.saturating_add(ttl_ms) > self.now)
    }
}

impl Consumer for Batcher<'_> {
    fn take(&mut self, _: &TableName, found: Decoded<'_>) -> Result<()> {
        for (part, builder) in &mut self.columns {
            let fits = match *part {
                Part::Field(at) => builder.push(&found.record[at]),
                Part::RowKey => builder.push(&Value::Bytes(found.row.into())),
                Part::Place => builder.push(&Value::Int(self.place)),
                Part::Unique => builder.push(&crate::write::packed_unique(found.record.unique)),
            };
            if let (false, Part::Field(at)) = (fits, *part) {
                let field = &self.design.fields()[at];
                return Err(QueryError::Compute(format!(
                    "`{}` is {}, and a query like this takes a datetime(9) only from 1678 to 2261; leave it out with WHERE",
                    field.name(),
                    field.display(&found.record[at])
                )));
            }
        }
        self.added(1)
    }

    fn takes_grids(&self) -> bool {
        self.grids.is_some()
    }

    fn take_grid(&mut self, grid: &dyn Grid) -> Result<bool> {
        let Some(grids) = &mut self.grids else { return Ok(false) };
        if !(grids.read_keys(grid, &mut self.columns)
            && grids.read_cells(grid, &mut self.columns)
            && self.all_live(grid))
        {
            self.columns.iter_mut().for_each(|(_, builder)| builder.truncate(self.rows));
            return Ok(false);
        }
        if let Some((_, places)) = self.columns.iter_mut().find(|(part, _)| *part == Part::Place) {
            places.words.extend((self.place..).take(grid.rows()));
        }
        self.added(grid.rows()).map(|()| true)
    }

    fn wanted(&self) -> u64 {
        if self.is_closed || self.run.has_ended() { 0 } else { u64::MAX }
    }
}

/// Each of these says whether all fit. If not, the records are read one by one, which finds what is wrong.
impl Grids {
    fn read_keys(&mut self, grid: &dyn Grid, columns: &mut [(Part, Builder)]) -> bool {
        if let Some((number, place)) = self.number {
            return self.read_numbered_keys(grid, number, place, columns);
        }
        let Self { decoder, trusts_keys, in_key, start, .. } = self;
        let mut repeat = |record: &[Value<'_>], times| {
            in_key.iter().all(|&(place, field)| columns[place].1.repeat(&record[field], times))
        };
        if !*trusts_keys {
            return grid
                .keys(&mut |row| decoder.row_key(row).is_ok_and(|found| repeat(found.record, 1)));
        }
        let [first, last] = grid.ends();
        match decoder.key_start(first) {
            _ if in_key.is_empty() => return true,
            Some((record, Some(shared))) if last.starts_with(shared) => {
                return repeat(record, grid.rows());
            }
            _ => {}
        }
        // Rows that start alike have the same values, which are added when the start changes.
        let mut alike = 0;
        let fits = grid.keys(&mut |row| {
            if alike > 0 && row.starts_with(start) {
                alike += 1;
                return true;
            }
            let is_done = alike == 0 || repeat(decoder.last_record(), std::mem::take(&mut alike));
            is_done
                && decoder.key_start(row).is_some_and(|(record, shared)| match shared {
                    Some(shared) if shared.len() < row.len() => {
                        shared.clone_into(start);
                        alike = 1;
                        true
                    }
                    _ => repeat(record, 1),
                })
        });
        fits && (alike == 0 || repeat(decoder.last_record(), alike))
    }

    /// The same for rows that start alike up to a number, as a series does up to its time.
    fn read_numbered_keys(
        &mut self,
        grid: &dyn Grid,
        number: LastNumber,
        place: usize,
        columns: &mut [(Part, Builder)],
    ) -> bool {
        let Self { decoder, in_key, start, .. } = self;
        let mut numbers = std::mem::take(&mut columns[place].1.words);
        let mut repeat = |record: &[Value<'_>], times| {
            let mut others = in_key.iter().filter(|(own, _)| *own != place);
            times == 0 || others.all(|&(own, field)| columns[own].1.repeat(&record[field], times))
        };
        let mut alike = 0;
        let fits = grid.keys(&mut |row| {
            if alike == 0 || !row.starts_with(start) {
                let is_done = repeat(decoder.last_record(), std::mem::take(&mut alike));
                let Some((_, Some(shared))) = decoder.key_start(row).filter(|_| is_done) else {
                    return false;
                };
                shared[..shared.len() - number.width].clone_into(start);
            }
            alike += 1;
            number.read(&row[start.len()..]).map(|it| numbers.push(it)).is_some()
        });
        let fits = fits && repeat(decoder.last_record(), alike);
        columns[place].1.words = numbers;
        fits
    }

    fn read_cells(&self, grid: &dyn Grid, columns: &mut [(Part, Builder)]) -> bool {
        self.in_cells.iter().all(|(place, field, qualifier, needs_cell)| {
            let builder = &mut columns[*place].1;
            let absent = builder.absent.len();
            builder.extend(grid, field, qualifier)
                && !(*needs_cell && builder.absent.len() > absent)
        })
    }
}
