//! One suite that holds the store to the same behaviour on SQLite and on PostgreSQL.

mod admission;
mod journal;
mod messages;
mod records;
mod support;
mod tables;
mod tasks;
mod verbs;
mod work;

use dayend_testkit::Postgres;
use support::Site;

/// Each case gets an empty database. Those on PostgreSQL share a server, which takes longer to start than they to run.
macro_rules! suite {
    ($($module:ident: $($case:ident),+;)+) => {
        mod sqlite {
            $($(#[test]
            fn $case() {
                let folder = tempfile::tempdir().unwrap();
                crate::$module::$case(&crate::Site(format!("sqlite:{}", folder.path().join("store.db").display())));
            })+)+
        }

        #[test]
        #[ignore = "needs PostgreSQL"]
        fn every_case_on_postgresql() {
            let (server, mut failed) = (Postgres::start(), Vec::new());
            let cases = [$($((stringify!($case), $module::$case as fn(&Site))),+),+];
            for (index, (name, case)) in cases.into_iter().enumerate() {
                server.client().batch_execute(&format!("create database case_{index}")).unwrap();
                let site = Site(format!("postgres://postgres@127.0.0.1:{}/case_{index}", server.port));
                failed.extend(std::panic::catch_unwind(|| case(&site)).err().map(|_| name));
            }
            assert!(failed.is_empty(), "{failed:?}");
        }
    };
}

suite! {
    messages:
        a_message_in_hand_is_suspended_and_holds_are_moved_to_their_lanes,
        alerts_tell_once_of_what_still_stands,
        racing_publishers_leave_no_gap_and_store_a_name_once,
        a_message_comes_back_as_it_was_sent,
        a_suspended_message_holds_back_only_its_key,
        a_follower_is_not_stranded_by_a_discard_under_way,
        an_unreadable_key_holds_the_whole_route,
        a_cross_reference_resumes_what_waits_whichever_comes_first,
        what_nobody_takes_is_kept_as_unrouted,
        a_full_backlog_refuses_whole_batches_but_not_repeats,
        a_silent_owner_loses_its_route_and_can_settle_nothing,
        a_replay_keeps_edits_and_discards_and_reaches_before_the_subscription,
        retention_removes_only_what_is_old_and_finished,
        a_message_that_a_run_has_taken_is_kept_until_that_is_over,
        a_consumer_gets_one_message_of_a_key_until_it_answers,
        a_waiting_step_finds_what_is_new_or_unrouted;
    tables:
        racing_first_opens_install_the_tables_once,
        a_newer_store_is_refused_and_left_alone,
        runs_are_listed_newest_first_and_filtered,
        a_limit_counts_only_the_runs_that_match;
    admission:
        racing_requests_make_one_run,
        a_request_that_comes_twice_begins_one_attempt,
        a_failed_run_resumes_with_what_is_left,
        a_run_in_a_line_keeps_its_identity_and_knows_the_first_ahead,
        a_finished_date_runs_again_only_on_request,
        an_unfinished_earlier_day_stands_in_the_way,
        an_owner_elsewhere_keeps_its_run_for_a_lease,
        an_interrupted_step_that_cannot_repeat_is_in_doubt;
    work:
        racing_connections_claim_each_step_and_item_once,
        a_taken_over_attempt_can_change_nothing,
        items_keep_their_progress_across_attempts,
        a_waiting_item_is_claimed_only_when_due;
    journal:
        logs_keep_their_order_across_pages,
        rejects_come_back_in_order_and_restart_with_the_books,
        users_text_stays_text,
        a_nul_is_spelled_out_in_messages_and_kept_in_raw_bytes;
    records:
        racing_writers_make_one_chain_and_any_tampering_shows,
        repeats_are_gathered_and_a_delivery_is_kept_until_it_is_taken,
        a_purge_keeps_what_can_be_resumed_and_forgets_no_date_silently,
        a_version_keeps_only_what_changed_and_can_come_back,
        a_copy_is_whole;
    tasks:
        a_task_wakes_for_each_reminder_and_escalates_once,
        an_answer_during_a_reminder_stands_and_is_purged_with_its_run;
    verbs:
        a_hold_keeps_steps_from_starting_until_released,
        a_stop_reaches_the_owner_and_not_the_next_attempt,
        mark_ok_settles_a_step_of_an_idle_run,
        rerun_reopens_a_step_and_its_descendants,
        a_step_knows_of_its_rerun_until_it_has_a_new_memo,
        an_abandoned_run_is_over_for_good;
}
