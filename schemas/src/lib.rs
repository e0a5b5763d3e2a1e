//! The Arrow tables that weir's parts exchange.
