//! The server reads `money` by its locale, and a German one takes 1.50 for 150.

use dayend_record::{Fault, Result};
use postgres::Client;
use postgres::types::{Kind, Type};

use super::errors::fault;

/// What is stored is a count of the smallest coin, so the C locale gives the right amount wherever that is a hundredth.
const READ_PLAINLY: &str = "select set_config('lc_monetary', 'C', true) where scale(0::money::numeric) = 2";

/// Lasts until the transaction ends, or goes back to an earlier savepoint. `what` is the money that needs it.
pub(super) fn read_plainly(client: &mut Client, what: &str) -> Result<()> {
    if client.query_typed(READ_PLAINLY, &[]).map_err(|error| fault(&error))?.is_empty() {
        let message = format!("{what} is money, and the server's currency does not have two decimal places");
        return Err(Fault::definition(message).hint("use numeric in its place"));
    }
    Ok(())
}

pub(super) fn is_money(ty: &Type) -> bool {
    match ty.kind() {
        Kind::Domain(inner) | Kind::Array(inner) => is_money(inner),
        _ => *ty == Type::MONEY,
    }
}
