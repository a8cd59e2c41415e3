//! The two coprocessors that there are: HBase's `MultiRowMutationEndpoint` and `AggregateImplementation`.

use rowhouse_hbase_proto::exception::{DO_NOT_RETRY, UNKNOWN_PROTOCOL, WRONG_REGION};
use rowhouse_hbase_proto::{Message, Result, proto};
use rowhouse_model::Bytes;

use super::aggregate::aggregate;
use super::mutate::Step;
use crate::node::layout::ServedRegion;
use crate::rpc::Call;

pub(super) fn exec_service(
    call: &mut Call<'_>,
    request: proto::ServiceRequest,
) -> Result<proto::ServiceResponse> {
    let layout = call.layout();
    let region = layout.online(&request.region.name)?;
    let value = run_service(call, region, request.call)?;
    let region = proto::RegionSpecifier { kind: 1, name: region.name.clone() };
    Ok(proto::ServiceResponse { region, value })
}

/// Whether the message of an `ExecService` only reads, and may take long.
pub(crate) fn is_aggregate(message: &Bytes) -> bool {
    proto::ServiceRequest::decode(message.clone())
        .is_ok_and(|request| is_aggregate_call(&request.call))
}

fn is_aggregate_call(call: &proto::ServiceCall) -> bool {
    call.service.trim_start_matches("hbase.pb.") == "AggregateService"
}

pub(super) fn run_service(
    call: &mut Call<'_>,
    region: &ServedRegion,
    asked: proto::ServiceCall,
) -> Result<proto::Pair> {
    let proto::ServiceCall { service, method, request, .. } = &asked;
    let (class, value) = match (service.trim_start_matches("hbase.pb."), method.as_str()) {
        ("MultiRowMutationService", "MutateRows") => {
            let applied = mutate_rows(call, region, Message::decode(request.clone())?)?;
            (
                "MultiRowMutationProtos$MutateRowsResponse",
                proto::Flag { value: applied }.encode_to_vec(),
            )
        }
        _ if is_aggregate_call(&asked) => {
            let request = Message::decode(request.clone())?;
            let response = aggregate(call, region, method, &request)?;
            ("AggregateProtos$AggregateResponse", response.encode_to_vec())
        }
        _ => {
            return Err(UNKNOWN_PROTOCOL.because(format!(
                "Rowhouse does not support the coprocessor call {service}.{method}: it runs no Java"
            )));
        }
    };
    let name = format!("org.apache.hadoop.hbase.protobuf.generated.{class}").into();
    Ok(proto::Pair { name, value: value.into() })
}

/// Says whether the conditions held.
fn mutate_rows(
    call: &mut Call<'_>,
    region: &ServedRegion,
    request: proto::MutateRowsRequest,
) -> Result<bool> {
    // On a cluster only the rows of a designed table change together.
    if region.table.descriptor.attributes.get(rowhouse_model::DESIGN_ATTRIBUTE).is_none() {
        call.node.engine()?;
    }
    let group = request.nonce_group();
    let mut step = Step::with_nonce(request.nonce());
    request.conditions.iter().for_each(|condition| step.check(condition));
    request.mutations.into_iter().for_each(|mutation| step.add(call, mutation));
    // If the first row is here and another is not, no other region would do better.
    let starts_here = step.first_row().is_some_and(|row| region.range.contains(row));
    let (applied, _) =
        step.apply(call, region, group).map_err(|exception| match exception.class() {
            WRONG_REGION if starts_here => exception.reclassed(DO_NOT_RETRY),
            _ => exception,
        })?;
    Ok(applied)
}
