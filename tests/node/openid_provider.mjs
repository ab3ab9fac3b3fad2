// A real OpenID provider on loopback, with the library's own pages. Any password signs in, and the login is the address.
import Provider from "oidc-provider";

const [port, redirectUri, clientId, clientSecret] = process.argv.slice(2);

const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: clientId, client_secret: clientSecret, redirect_uris: [redirectUri] }],
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: sub, email_verified: true }) }),
});

// Those pages would fetch a font from the internet.
provider.use(async (context, next) => {
  if (context.path === "/favicon.ico") return void (context.status = 204);
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});

provider.listen(port, "127.0.0.1", () => console.log("listening"));
