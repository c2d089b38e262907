//! Old files against new: changes, restarts and their order.
