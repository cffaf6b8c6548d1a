use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::server::Process;

const SERVER: &str = r#"
import { generateKeyPairSync } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const [library, secret, algorithm] = process.argv.slice(2);
const { default: Provider } = await import(library);
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const pair = algorithm === "ES256" ? generateKeyPairSync("ec", { namedCurve: "P-256" }) : generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  // A native client may come back to any port of this machine.
  clients: [{
    client_id: "dayend", client_secret: secret, application_type: "native", id_token_signed_response_alg: algorithm,
    redirect_uris: ["http://127.0.0.1/sign-in/oidc/callback"],
  }],
  jwks: { keys: [pair.privateKey.export({ format: "jwk" })] },
  claims: { profile: ["preferred_username", "groups"], email: ["email"] },
  conformIdTokenClaims: algorithm === "RS256",
  cookies: { keys: ["for tests"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(`account-${sub}`)) }) }),
});
const page = `<!doctype html><html lang="en"><title>Test provider</title>
<form method="post"><label>Login <input name="login"></label> <button type="submit">Sign in</button></form>`;
const protocol = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return protocol(request, response);
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(page);
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: "dayend" });
  grant.addOIDCScope("openid profile email");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
});
writeFileSync("draft", issuer);
renameSync("draft", "issuer");
"#;

/// npm's `oidc-provider`, with one page that asks for a login and no password. It stops when dropped.
pub struct Oidc {
    _process: Process,
    home: TempDir,
    pub issuer: String,
}

impl Oidc {
    /// For the environment of Dayend's server.
    pub const SECRET: (&str, &str) = ("OIDC_SECRET", "s3cret/for+tests");

    /// It signs with RSA, and gives a person's name and groups only when it is asked for them.
    pub fn start() -> Oidc {
        Oidc::start_with("RS256")
    }

    /// It signs with an elliptic curve, and puts the name and the groups in the ID token.
    pub fn start_with_claims_in_token() -> Oidc {
        Oidc::start_with("ES256")
    }

    fn start_with(algorithm: &str) -> Oidc {
        let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools");
        let library = tools.join("oidc-provider/node_modules/oidc-provider/lib/index.js").canonicalize();
        let library = library.expect("the provider is installed: scripts/install-oidc-provider does that");
        let home = TempDir::with_prefix("dayend-oidc-").expect("a folder");
        fs::write(home.path().join("server.mjs"), SERVER).expect("a file");
        let (mut command, ready) = (Command::new("node"), home.path().join("issuer"));
        command.arg("server.mjs").arg(library).args([Oidc::SECRET.1, algorithm]);
        let process = Process::start(&mut command, home.path(), || ready.exists());
        let oidc = Oidc { _process: process, issuer: fs::read_to_string(ready).expect("the issuer"), home };
        oidc.set_account("olga", "olga", &["batch-operators", "buyers"]);
        oidc.set_account("ada", "ada", &["buyers", "dayend-admins"]);
        oidc.set_account("carl", "carl", &["buyers"]);
        oidc.set_account("nemo", "nemo", &["visitors"]);
        oidc
    }

    /// The login is also the subject.
    pub fn set_account(&self, login: &str, name: &str, groups: &[&str]) {
        let claims = format!(r#"{{"preferred_username": {name:?}, "groups": {groups:?}}}"#);
        fs::write(self.home.path().join(format!("account-{login}")), claims).expect("a file");
    }

    /// To append to dayend.yaml.
    pub fn settings(&self, console_url: &str) -> String {
        format!(
            "\noidc:\n  issuer: {}\n  client_id: dayend\n  client_secret: ${{env.{}}}\n  console_url: {console_url}\n  \
             label: Test provider\n  roles: {{dayend-admins: admin, batch-operators: operator, buyers: viewer}}\n",
            self.issuer,
            Oidc::SECRET.0
        )
    }
}
