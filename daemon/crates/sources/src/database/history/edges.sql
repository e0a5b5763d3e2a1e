-- Each start and end after $1. A row of this query never changes.
select id_ as id, false as is_instance, false as is_end, start_time_ as time from act_hi_actinst where start_time_ > $1
union all
select id_, false, true, end_time_ from act_hi_actinst where end_time_ > $1
union all
select id_, true, false, start_time_ from act_hi_procinst where start_time_ > $1
union all
select id_, true, true, end_time_ from act_hi_procinst where end_time_ > $1
