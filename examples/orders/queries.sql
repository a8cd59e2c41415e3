-- A customer's newest ten.
SELECT time, item, quantity, price FROM orders WHERE customer = 1007 ORDER BY time DESC LIMIT 10;

-- What a customer spent in each month.
SELECT month(time), sum(quantity * price) FROM orders WHERE customer = 1007 GROUP BY month(time);
