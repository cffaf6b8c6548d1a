mod against_postgres;
mod cases;
mod fixture;
mod fuzz;
mod grammar;
mod rules;
mod templates;
mod totals;
