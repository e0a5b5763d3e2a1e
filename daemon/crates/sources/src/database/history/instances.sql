-- The business keys of the instances $1, and their variables $2. Both are JSON lists.
select id_ as id, business_key_ as business_key, (
  -- Of several with one name the last counts, which is the instance's own.
  select json_object_agg(name_, case
    when var_type_ = 'boolean' then to_json(long_ = 1)
    when var_type_ in ('short', 'integer', 'long') then to_json(long_)
    when var_type_ = 'double' then to_json(double_)
    when var_type_ in ('date', 'instant') then to_json(to_timestamp(long_ / 1000.0))
    when var_type_ = 'localdate' then to_json((to_timestamp(long_ / 1000.0) at time zone $3::text)::date)
    when var_type_ in ('bigdecimal', 'biginteger') then to_json(text_::numeric)
    else to_json(text_)
  end order by execution_id_ = proc_inst_id_)
  from act_hi_varinst
  where proc_inst_id_ = p.id_ and name_ = any (array(select json_array_elements_text($2::json)))
) as variables
from act_hi_procinst p where id_ = any (array(select json_array_elements_text($1::json)))
