//! Rowhouse's data model: cells, mutations, reads, filters and the Store trait.
