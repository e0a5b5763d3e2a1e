//! Verifies scenarios and live cases against Petri nets and BPMN.
