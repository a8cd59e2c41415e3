//! A wide-column database whose row keys are declared designs.
