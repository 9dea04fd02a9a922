module example.com/billing.v2

go 1.21

require example.com/driver/v5 v5.0.0
