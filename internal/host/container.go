package host

func (j Job) describeContainer(s *source) { s.set("image", j.Container.Image) }
