//! `Multi`: many actions on many regions.
//!
//! Every mutation takes its cells off the block in its turn, whether or not it is applied. Results
//! are listed in the order in which their cells went into the reply's block.

use rowhouse_hbase_proto::exception::RESULT_TOO_LARGE;
use rowhouse_hbase_proto::{Exception, Message, Result, proto};
use rowhouse_model::Bytes;
use rowhouse_service::NoMemory;

use super::endpoint::run_service;
use super::mutate::{Step, report};
use super::{get, in_region};
use crate::node::layout::{Layout, ServedRegion};
use crate::rpc::{Call, busy};

/// Once a reply is this large, or half of what a request may be, the client is told to ask again for the rest.
const MAX_REPLY_BYTES: u64 = 100 << 20;

/// Puts and deletes, and their places in the client's batch.
type Waiting = (Vec<u32>, Vec<Step>);

struct Multi<'c, 'a> {
    call: &'c mut Call<'a>,
    layout: &'c Layout,
    nonce_group: u64,
    weight: u64,
}

pub(crate) fn has_only_gets(message: &Bytes) -> bool {
    let is_get = |action: &proto::Action| action.mutation.is_none() && action.get.is_some();
    let is_plain = |region: &proto::RegionActions| region.condition.is_none() && !region.atomic();
    proto::MultiRequest::decode(message.clone()).is_ok_and(|multi| {
        multi.condition.is_none()
            && multi.regions.iter().all(|it| is_plain(it) && it.actions.iter().all(is_get))
    })
}

pub(super) fn multi(
    call: &mut Call<'_>,
    request: proto::MultiRequest,
) -> Result<proto::MultiResponse> {
    let layout = call.layout();
    let mut multi = Multi { nonce_group: request.nonce_group(), call, layout: &layout, weight: 0 };
    let mut response = proto::MultiResponse::default();
    for mut actions in request.regions {
        // Clients before 2.4 give one condition for the whole request, and read one outcome.
        actions.condition = actions.condition.or(request.condition.clone());
        let mut results = multi.run(actions).unwrap_or_else(|exception| proto::RegionResults {
            exception: Some(exception.to_pair()),
            ..Default::default()
        });
        // They look for it only where an action has no result.
        if request.condition.is_some() {
            results.results.iter_mut().for_each(|action| action.result = None);
        }
        response.processed = results.processed.or(response.processed);
        response.regions.push(results);
    }
    Ok(response)
}

impl Multi<'_, '_> {
    fn run(&mut self, actions: proto::RegionActions) -> Result<proto::RegionResults> {
        let region = self.layout.online(&actions.region.name);
        if let (Ok(region), false, None) = (&region, actions.atomic(), &actions.condition) {
            let results = self.run_each(region, actions.actions);
            return Ok(proto::RegionResults { results, ..Default::default() });
        }
        let count = actions.actions.len() as u32;
        let mut step = Step::default();
        actions.condition.iter().for_each(|condition| step.check(condition));
        for action in actions.actions {
            match action.mutation {
                Some(mutation) => step.add(self.call, mutation),
                None => {
                    step.fail(Exception::invalid("only mutations can be part of an atomic step"))
                }
            }
        }
        let (applied, rows) = step.apply_to_row(self.call, region?, self.nonce_group)?;
        let result = |index| {
            let cells = if index == 0 { report(&rows, None) } else { proto::Cells::default() };
            proto::ActionResult { index, result: Some(cells), ..Default::default() }
        };
        let results = (0..count).map(result).collect();
        Ok(proto::RegionResults { results, exception: None, processed: Some(applied) })
    }

    /// As in HBase, puts and deletes wait for the next increment or append, so a get does not see
    /// those that came before it.
    fn run_each(
        &mut self,
        region: &ServedRegion,
        actions: Vec<proto::Action>,
    ) -> Vec<proto::ActionResult> {
        let mut results = Vec::with_capacity(actions.len());
        let mut waiting = Waiting::default();
        for proto::Action { index, mutation, get, call } in actions {
            let mut result = proto::ActionResult { index, ..Default::default() };
            let outcome = match (mutation, get, call) {
                (Some(mutation), ..) => {
                    let mut step = Step::default();
                    step.add(self.call, mutation);
                    if step.is_relative() {
                        self.mutate_all(region, std::mem::take(&mut waiting), &mut results);
                        results.push(self.mutate(region, index, step));
                    } else {
                        waiting.0.push(index);
                        waiting.1.push(step);
                    }
                    continue;
                }
                (_, Some(get), _) => {
                    self.get(region, &get).map(|cells| result.result = Some(cells))
                }
                (_, _, Some(service)) => run_service(self.call, region, service)
                    .map(|value| result.service_result = Some(proto::ServiceResult { value })),
                _ => Err(Exception::invalid("an action must be a mutation, a get or a call")),
            };
            result.exception = outcome.err().map(|exception| exception.to_pair());
            results.push(result);
        }
        self.mutate_all(region, waiting, &mut results);
        results
    }

    fn get(&mut self, region: &ServedRegion, get: &proto::Get) -> Result<proto::Cells> {
        let most = MAX_REPLY_BYTES.min(self.call.node.service.budget.largest_request() as u64 / 2);
        if self.weight > most && self.call.peer.version >= (1, 2) {
            return Err(RESULT_TOO_LARGE.because(format!("the reply is over {most} bytes")));
        }
        if self.call.permit.was_refused() {
            return Err(busy(NoMemory::Now));
        }
        // It does see what this call has applied so far.
        if let Some(ticket) = self.call.ticket {
            self.call.node.source.wait(ticket).map_err(in_region)?;
        }
        let in_block = self.call.peer.takes_blocks;
        let (cells, weight) = get::read(self.call, self.layout, region, get, in_block)?;
        self.weight += weight;
        Ok(cells)
    }

    fn mutate_all(
        &mut self,
        region: &ServedRegion,
        (indexes, mut steps): Waiting,
        results: &mut Vec<proto::ActionResult>,
    ) {
        if steps.is_empty() || Step::apply_together(&mut steps, self.call, region) {
            let done =
                proto::ActionResult { result: Some(Default::default()), ..Default::default() };
            results.extend(
                indexes.into_iter().map(|index| proto::ActionResult { index, ..done.clone() }),
            );
        } else {
            let each = indexes.into_iter().zip(steps);
            results.extend(each.map(|(index, step)| self.mutate(region, index, step)));
        }
    }

    fn mutate(&mut self, region: &ServedRegion, index: u32, step: Step) -> proto::ActionResult {
        let outcome = step.apply_to_row(self.call, region, self.nonce_group);
        let block = self.call.peer.takes_blocks.then_some(&mut *self.call.cells_out);
        let (result, exception) = match outcome {
            Ok((_, rows)) => (Some(report(&rows, block)), None),
            Err(exception) => (None, Some(exception.to_pair())),
        };
        proto::ActionResult { index, result, exception, service_result: None }
    }
}
