-- aggregate
select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice * (1 - l_discount)), count(*)
from lineitem where l_shipdate <= date '1998-09-02' group by 1, 2 order by 1, 2;

-- selective
select sum(l_extendedprice * l_discount) from lineitem
where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
    and l_discount between 0.05 and 0.07 and l_quantity < 24;

-- join
select l_orderkey, sum(l_extendedprice * (1 - l_discount)) as revenue from customer, orders, lineitem
where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
    and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
group by 1 order by revenue desc, 1 limit 10;

-- star
select sum(l_extendedprice) from lineitem join part on p_partkey = l_partkey
where p_brand = 'Brand#23' and p_container = 'MED BOX';

-- like
select count(*) from orders where o_comment like '%special%requests%';

-- sorted key
select * from lineitem where l_orderkey = 3000001 order by l_linenumber;

-- needle
select * from lineitem where l_partkey = 77777 order by l_orderkey, l_linenumber;

-- top ten
select * from orders order by o_totalprice desc, o_orderkey limit 10;

-- group by text
select l_shipmode, l_shipinstruct, count(*) from lineitem group by 1, 2 order by 1, 2;

-- bounds
select count(*), min(l_shipdate), max(l_shipdate) from lineitem;
