-- name: oauth_grant_by_family
{{oauth_live_grants}} and g.family_digest = :digest for no key update;

-- name: oauth_refresh_token_spend
-- Whether the token works. Its first use also spends the tokens issued beside it, so that a grant never forks for good.
with presented as (
    select spent_at from oauth_refresh_tokens where credential_id = :credential_id and digest = :digest
), spent as (
    update oauth_refresh_tokens set spent_at = clock_timestamp()
    where credential_id = :credential_id and spent_at is null and exists (select from presented where spent_at is null)
)
select exists (
    select from presented where spent_at is null or spent_at > clock_timestamp() - make_interval(secs => :grace)
);
