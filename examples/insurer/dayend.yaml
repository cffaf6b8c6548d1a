connections:
  # The defaults need no server. Set CLAIMS_URL and PARTNER_URL to use real ones.
  claims: "${coalesce(env.CLAIMS_URL, 'sqlite:claims.db')}"
  partner: "${coalesce(env.PARTNER_URL, 'file://./partner')}"
