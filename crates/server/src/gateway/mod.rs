//! What Thrift and REST share: the steps that their calls are made of.

pub(crate) mod arguments;
pub(crate) mod cells;
pub(crate) mod context;
pub(crate) mod cursor;
pub(crate) mod fault;
