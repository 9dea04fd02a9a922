module example.com/bank

go 1.21

require (
	example.com/billing.v2 v0.0.0
	example.com/driver/v5 v5.0.0
)

replace example.com/billing.v2 => ./billing

replace example.com/driver/v5 => ./driver
