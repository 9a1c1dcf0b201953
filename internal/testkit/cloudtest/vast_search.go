package cloudtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	// DailyRows is how many offers Vast.ai returns to an account between two midnights UTC.
	DailyRows = 20_000
	// vastPageCap bounds one search, whatever its limit.
	vastPageCap = 512
)

// SearchRows counts the offers that Vast.ai has returned since midnight UTC.
func (c *Cloud) SearchRows() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rows[quotaReset()]
}

// SpendSearchRows uses up part of today's quota, as another program with the account might.
func (c *Cloud) SpendSearchRows(rows int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows[quotaReset()] += rows
}

func quotaReset() int64 { return time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour).Unix() }

// ask describes one GPU slice of a larger host, whose cpu_ram is already the slice's share.
func (o Offer) ask() object {
	reliability := cmp.Or(o.Reliability, 0.995)
	return object{
		"id": o.Number, "ask_contract_id": o.Number, "machine_id": o.Number, "gpu_name": cmp.Or(o.GPUName, "H100 SXM"), "num_gpus": o.GPUs,
		"gpu_ram": 81559, "gpu_total_ram": 81559 * o.GPUs, "compute_cap": 900, "cpu_cores": 132, "cpu_cores_effective": 16.5, "cpu_ram": 65536,
		"cpu_arch": "amd64", "disk_space": 900.5, "storage_cost": 0, "dph_base": o.Price, "dph_total": o.Price, "min_bid": o.Price / 2,
		"score": o.Score, "dlperf": nil, "reliability": reliability, "reliability2": reliability, "inet_down": cmp.Or(o.DownloadMbps, 2000),
		"cuda_max_good": 12.8, "duration": 9e6, "geolocation": cmp.Or(o.Location, "Oslo, NO"), "rentable": true, "rented": false,
		"verified": true, "datacenter": true, "direct_port_count": 8,
	}
}

// cell is a value that a search compares.
type cell struct {
	number float64
	text   string
}

func (c *cell) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.number) != nil {
		c.text = string(data)
	}
	return nil
}

func (c cell) compare(other cell) int {
	return cmp.Or(cmp.Compare(c.number, other.number), cmp.Compare(c.text, other.text))
}

// row is an offer with the cells that filters see.
type row struct {
	ask   object
	cells map[string]cell
}

func (v *vast) rowOf(o Offer) row {
	if known, ok := v.searchable[o]; ok {
		return known
	}
	r := row{ask: o.ask()}
	if err := json.Unmarshal([]byte(jsonReply(0, r.ask).body), &r.cells); err != nil {
		panic(err)
	}
	place := r.cells["geolocation"].text
	r.cells["geolocation"] = cell{text: `"` + place[len(place)-3:]} // matched by country
	r.cells["id"] = cell{text: "the spec lists this filter, but it matches nothing"}
	v.searchable[o] = r
	return r
}

type condition struct {
	Eq, Gte, Lte *cell
	In           []cell
}

func (c condition) holds(value cell) bool {
	return (c.Eq == nil || value == *c.Eq) && (c.Gte == nil || value.compare(*c.Gte) >= 0) && (c.Lte == nil || value.compare(*c.Lte) <= 0) &&
		(c.In == nil || slices.Contains(c.In, value))
}

type vastSearch struct {
	Type       string
	Limit      int
	Order      [][2]string
	conditions map[string]condition
}

// readSearch refuses a field or an operator that is not implemented.
func (v *vast) readSearch(r *request) (search vastSearch, ok bool) {
	fields, ok := decode[map[string]json.RawMessage](r.body)
	ok = ok && json.Unmarshal(r.body, &search) == nil && slices.Contains([]string{"on-demand", "bid"}, search.Type) && len(search.Order) == 1
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return slices.Contains([]string{"type", "limit", "order", "allocated_storage"}, name)
	})
	known := Offer{}.ask()
	search.conditions = map[string]condition{}
	for name, text := range fields {
		c, valid := decode[condition](text)
		search.conditions[name], ok = c, ok && valid && known[name] != nil
	}
	return search, ok && known[search.Order[0][0]] != nil
}

func (s vastSearch) rejects(r row) bool {
	for name, c := range s.conditions {
		if !c.holds(r.cells[name]) {
			return true
		}
	}
	return false
}

func (v *vast) search(r *request) reply {
	search, ok := v.readSearch(r)
	if !ok {
		return vastError(http.StatusBadRequest, "invalid_args", "invalid search")
	}
	reset := quotaReset()
	if wait := reset - time.Now().Unix(); v.rows[reset] >= DailyRows {
		answer := v.metered(http.StatusTooManyRequests, object{"error": "search_quota_exceeded", "msg": "Daily search row quota exhausted", "retry_after": wait})
		answer.header["Retry-After"] = strconv.FormatInt(wait, 10)
		return answer
	}
	var rows []row
	for _, o := range v.options.Offers {
		if r := v.rowOf(o); !search.rejects(r) && !v.taken(o) {
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.cells[search.Order[0][0]].compare(b.cells[search.Order[0][0]]) })
	if search.Order[0][1] == "desc" {
		slices.Reverse(rows)
	}
	asks := []object{}
	for _, r := range rows[:min(len(rows), search.Limit, vastPageCap)] {
		asks = append(asks, r.ask)
	}
	v.rows[reset] += len(asks)
	return v.metered(http.StatusOK, object{"offers": asks})
}

func (v *vast) metered(status int, body object) reply {
	answer := jsonReply(status, body)
	answer.header = map[string]string{
		"X-Ratelimit-Limit": strconv.Itoa(DailyRows), "X-Ratelimit-Remaining": strconv.Itoa(max(DailyRows-v.rows[quotaReset()], 0)),
		"X-Ratelimit-Reset": strconv.FormatInt(quotaReset(), 10),
	}
	return answer
}
