//! The one coprocessor that there is: HBase's `MultiRowMutationEndpoint`.

use rowhouse_hbase_proto::exception::{DO_NOT_RETRY, UNKNOWN_PROTOCOL, WRONG_REGION};
use rowhouse_hbase_proto::{Message, Result, proto};
use rowhouse_model::Bytes;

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

pub(super) fn run_service(
    call: &mut Call<'_>,
    region: &ServedRegion,
    service: proto::ServiceCall,
) -> Result<proto::Pair> {
    let proto::ServiceCall { service, method, request, .. } = service;
    if (service.trim_start_matches("hbase.pb."), method.as_str())
        != ("MultiRowMutationService", "MutateRows")
    {
        return Err(UNKNOWN_PROTOCOL.because(format!(
            "Rowhouse does not support the coprocessor call {service}.{method}: it runs no Java"
        )));
    }
    let request = proto::MutateRowsRequest::decode(request)?;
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
    let class =
        "org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos$MutateRowsResponse";
    let value = proto::Flag { value: applied }.encode_to_vec().into();
    Ok(proto::Pair { name: Bytes::from(class), value })
}
