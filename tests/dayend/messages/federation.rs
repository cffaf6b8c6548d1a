use super::Site;
use super::node::Node;
use crate::support::wait_until;

fn follow(site: &Site, name: &str, other: &Node) {
    let from = format!("{{url: '{}', token: '${{env.TOKEN_{name}}}', topic: 'news.#'}}", other.url);
    site.route(name, &format!("from: {{dayend: {from}}}"));
}

fn bodies(site: &Site) -> Vec<String> {
    let mut ids: Vec<_> = site.messages("--route keep").iter().map(|it| it["id"].as_i64().unwrap()).collect();
    ids.reverse();
    ids.iter().map(|id| site.dayend(&format!("messages show {id} --body"), 0).out).collect()
}

#[test]
fn brokers_that_all_follow_each_other_deliver_once_and_catch_up_after_an_outage() {
    let (sites, names) = ([Site::new(), Site::new(), Site::new()], ["a", "b", "c"]);
    for (site, name) in sites.iter().zip(names) {
        let token = site.dayend("token create peers --role operator --topics 'news.#'", 0).out;
        sites.iter().for_each(|other| _ = other.set_env(&format!("TOKEN_{name}"), token.trim()));
        site.route("keep", "from: {topic: 'news.#'}\nto: {file: kept/}");
    }
    let mut servers: Vec<Node> = sites.iter().map(Site::node).collect();
    for (own, site) in sites.iter().enumerate() {
        (0..3).filter(|other| *other != own).for_each(|other| follow(site, names[other], &servers[other]));
    }
    let routes = |site: &Site| site.dayend("routes --json", 0).json_lines();
    wait_until("all have subscribed", || sites.iter().all(|site| routes(site).len() == 5));

    let publish = |body: &str| sites[0].write("body", body).dayend("publish news.bc body --key k", 0);
    servers.pop().unwrap().kill();
    for body in ["one", "two", "three"] {
        publish(body);
    }
    wait_until("the second has them", || bodies(&sites[1]).len() >= 3);
    // It comes back on another port, so only its own subscriptions go on.
    servers.push(sites[2].node());
    wait_until("the third has caught up", || {
        bodies(&sites[2]).len() >= 3 && sites[0].messages("--state looped").len() >= 3
    });
    let is_drained = |it: &serde_json::Value| it["backlog"] == 0;
    wait_until("nothing moves", || sites[..2].iter().all(|site| routes(site).iter().all(is_drained)));
    for site in &sites {
        assert_eq!(bodies(site), ["one", "two", "three"]);
    }
}

#[test]
fn plain_http_off_loopback_must_be_asked_for() {
    let (site, other) = (Site::new(), Site::new());
    let other = other.node();
    // It is this machine, but is not spelt as loopback.
    let url = other.url.replace("127.0.0.1", "0.0.0.0");
    let follow = |keys: &str| {
        site.route("a", &format!("from: {{dayend: {{{keys}, token: '${{env.TOKEN_a}}', topic: 'news.#'}}}}"));
    };
    site.set_env("TOKEN_a", "not-a-real-token").set_env("OTHER_URL", &url);
    follow(&format!("url: '{url}'"));
    site.dayend("check", 2).says(&["in the clear", "plain_http: true"]);
    follow(&format!("url: '{url}', plain_http: true"));
    site.dayend("check", 0);

    follow("url: '${env.OTHER_URL}'");
    let _server = site.node();
    wait_until("the route stalls", || site.dayend("routes", 0).out.contains("in the clear"));
}
