//! Rowhouse's design files, key codec and range planner.
