-- The callers and business keys of the instances $1, and each value of their variables $2. Both are JSON lists.
with recursive callers as (
  select id_ as called, 0 as depth, id_, super_process_instance_id_, business_key_ from act_hi_procinst
  where id_ = any (array(select json_array_elements_text($1::json)))
  union all
  select called, depth + 1, p.id_, p.super_process_instance_id_, coalesce(c.business_key_, p.business_key_)
  from callers c join act_hi_procinst p on p.id_ = c.super_process_instance_id_
), roots as (
  select distinct on (called) called, id_ as root, business_key_ from callers order by called, depth desc
)
select p.id_ as id, root, roots.business_key_ as business_key, (
  -- Only the history level `full` has the updates. Otherwise the present value must do for all times.
  with updates as (
    select name_, var_type_, long_, double_, text_, execution_id_, rev_,
      -- What an instance is started with is written just after its start.
      case when rev_ > 0 or time_ > p.start_time_ + interval '1 second' then time_ end as since
    from act_hi_detail where proc_inst_id_ = p.id_ and type_ = 'VariableUpdate'
  ), assignments as (
    select * from updates
    union all
    select name_, var_type_, long_, double_, text_, execution_id_, rev_, null from act_hi_varinst
    where proc_inst_id_ = p.id_ and name_ not in (select name_ from updates)
  )
  -- Of several with one name the last counts, which is the instance's own.
  select json_agg(json_build_object('name', name_, 'since', since, 'value', case
    when var_type_ = 'boolean' then to_json(long_ = 1)
    when var_type_ in ('short', 'integer', 'long') then to_json(long_)
    when var_type_ = 'double' then to_json(double_)
    when var_type_ in ('date', 'instant') then to_json(to_timestamp(long_ / 1000.0))
    when var_type_ = 'localdate' then to_json((to_timestamp(long_ / 1000.0) at time zone $3::text)::date)
    when var_type_ in ('bigdecimal', 'biginteger') then to_json(text_::numeric)
    else to_json(text_)
  end) order by execution_id_ = p.id_, since nulls first, rev_)
  from assignments where name_ = any (array(select json_array_elements_text($2::json)))
) as assignments
from roots join act_hi_procinst p on p.id_ = called
